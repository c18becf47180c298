# @package _global_
data:
  name: ETTh1
  files:
    ETT-small/ETTh1.csv: f18de3ad269cef59bb07b5438d79bb3042d3be49bdeecf01c1cd6d29695ee066
  mirrors:
    - https://huggingface.co/datasets/thuml/Time-Series-Library/resolve/main/ETT-small/
    - https://raw.githubusercontent.com/zhouhaoyi/ETDataset/1d16c8f4f943005d613b5bc962e9eeb06058cf07/ETT-small/
  repair: false
  season: 24
  marks: h
  split: [8640, 2880, 2880]
