# @package _global_
model:
  name: Naive
embed: none
train:
  batch_size: 128
traits:
  trained: false
  context: own
  reads: []
