# @package _global_
defaults:
  - override /task: short_term_forecast
data:
  name: m4_yearly
  format: m4
  files:
    m4/Yearly-train.csv: null
    m4/Yearly-test.csv: null
  mirrors:
    - https://raw.githubusercontent.com/Mcompetitions/M4-methods/master/Dataset/
  read:
    freq: YS
  season: 1
  marks: none
seq_len: 18
pred_len: 6
