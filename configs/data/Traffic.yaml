# @package _global_
data:
  name: Traffic
  files:
    traffic/traffic.csv: cb06463d56fa17d87f47027cd9389ceae82a69eddee51cdb61480e120dab0b16
  mirrors:
    - https://huggingface.co/datasets/thuml/Time-Series-Library/resolve/main/traffic/
  repair: false
  season: 24
  marks: h
