# @package _global_
model:
  name: Linear
embed: none
train:
  by_channel: true
  batch_size: 1024
traits:
  context: wide_window # a view of its own makes it more useful in a blend
  reads: []
