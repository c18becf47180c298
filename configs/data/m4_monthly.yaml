# @package _global_
defaults:
  - override /task: short_term_forecast
data:
  name: m4_monthly
  format: m4
  files:
    m4/Monthly-train.csv: null
    m4/Monthly-test.csv: null
  mirrors:
    - https://raw.githubusercontent.com/Mcompetitions/M4-methods/master/Dataset/
  read:
    freq: MS
  season: 12
  marks: none
seq_len: 54
pred_len: 18
