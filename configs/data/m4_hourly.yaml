# @package _global_
defaults:
  - override /task: short_term_forecast
data:
  name: m4_hourly
  format: m4
  files:
    m4/Hourly-train.csv: ea59b7783573c49077a835ab6465c7d66f1474783360f310988a9a737fbca62f
    m4/Hourly-test.csv: 71a57fccb15e534d973626ada4fb87febf789e9317715b7cc6dd3b5f90db6f42
  mirrors:
    - https://raw.githubusercontent.com/Mcompetitions/M4-methods/master/Dataset/
  read:
    freq: h
  season: 24
  marks: none
seq_len: 192
pred_len: 48
