# @package _global_
data:
  name: ETTm1
  files:
    ETT-small/ETTm1.csv: 6ce1759b1a18e3328421d5d75fadcb316c449fcd7cec32820c8dafda71986c9e
  mirrors:
    - https://huggingface.co/datasets/thuml/Time-Series-Library/resolve/main/ETT-small/
    - https://raw.githubusercontent.com/zhouhaoyi/ETDataset/1d16c8f4f943005d613b5bc962e9eeb06058cf07/ETT-small/
  repair: false
  season: 96
  marks: h
  split: [34560, 11520, 11520]
