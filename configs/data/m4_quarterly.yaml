# @package _global_
defaults:
  - override /task: short_term_forecast
data:
  name: m4_quarterly
  format: m4
  files:
    m4/Quarterly-train.csv: null
    m4/Quarterly-test.csv: null
  mirrors:
    - https://raw.githubusercontent.com/Mcompetitions/M4-methods/master/Dataset/
  read:
    freq: QS
  season: 4
  marks: none
seq_len: 24
pred_len: 8
