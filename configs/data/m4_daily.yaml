# @package _global_
defaults:
  - override /task: short_term_forecast
data:
  name: m4_daily
  format: m4
  files:
    m4/Daily-train.csv: null
    m4/Daily-test.csv: null
  mirrors:
    - https://raw.githubusercontent.com/Mcompetitions/M4-methods/master/Dataset/
  read:
    freq: D
  season: 1
  marks: none
seq_len: 42
pred_len: 14
