# @package _global_
# Synthetic data in ETT's shape, which needs no file. With data.path, that table takes its place.
data:
  name: demo
