# @package _global_
defaults:
  - override /task: short_term_forecast
data:
  name: m4_weekly
  format: m4
  files:
    m4/Weekly-train.csv: d478d3f6ed673e6ed3c2cb0fbed5425f72eedd51318ebebeb0b5ecfcefc37714
    m4/Weekly-test.csv: 3b2bc4be8e636e802260dcd843ca3c5da40536a1fbe1ecb3229a97dae4f44688
  mirrors:
    - https://raw.githubusercontent.com/Mcompetitions/M4-methods/master/Dataset/
  read:
    freq: W
  season: 1
  marks: none
seq_len: 104
pred_len: 13
