# @package _global_
# Under the tail head the first forecast steps have not seen the latest values, which decide a short horizon.
model:
  head: linear
train:
  epochs: 6
