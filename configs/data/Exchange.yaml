# @package _global_
data:
  name: Exchange
  files:
    exchange_rate/exchange_rate.csv: 48b4d9d3d508f5104162e85b9a6042e3557fde11aa9f2944eba8c0d0efc89842
  mirrors:
    - https://huggingface.co/datasets/thuml/Time-Series-Library/resolve/main/exchange_rate/
  repair: false
  season: 1
  marks: h
