# @package _global_
data:
  name: Electricity
  files:
    electricity/electricity.csv: 7e45845d54c5219bad0ae6bc1b5316cf8ff9cead5d33fa998a5a51c2e4a497ad
  mirrors:
    - https://huggingface.co/datasets/thuml/Time-Series-Library/resolve/main/electricity/
  repair: false
  season: 24
  marks: h
