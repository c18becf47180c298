# @package _global_
model:
  name: SeasonalNaive
embed: none
train:
  batch_size: 128
traits:
  trained: false
  context: season
  reads: []
