# @package _global_
data:
  name: ETTm2
  files:
    ETT-small/ETTm2.csv: db973ca252c6410a30d0469b13d696cf919648d0f3fd588c60f03fdbdbadd1fd
  mirrors:
    - https://huggingface.co/datasets/thuml/Time-Series-Library/resolve/main/ETT-small/
    - https://raw.githubusercontent.com/zhouhaoyi/ETDataset/1d16c8f4f943005d613b5bc962e9eeb06058cf07/ETT-small/
  repair: false
  season: 96
  marks: h
  split: [34560, 11520, 11520]
