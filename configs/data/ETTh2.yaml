# @package _global_
data:
  name: ETTh2
  files:
    ETT-small/ETTh2.csv: a3dc2c597b9218c7ce1cd55eb77b283fd459a1d09d753063f944967dd6b9218b
  mirrors:
    - https://huggingface.co/datasets/thuml/Time-Series-Library/resolve/main/ETT-small/
    - https://raw.githubusercontent.com/zhouhaoyi/ETDataset/1d16c8f4f943005d613b5bc962e9eeb06058cf07/ETT-small/
  repair: false
  season: 24
  marks: h
  split: [8640, 2880, 2880]
