# @package _global_
model:
  name: Smoothing
embed: none
train:
  by_channel: true
  batch_size: 512
traits:
  context: history
  reads: []
  extrapolates: true
