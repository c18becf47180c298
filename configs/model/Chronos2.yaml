# @package _global_
model:
  name: Chronos2
  point: mean  # of the nine quantiles, or median
  context: 2048  # the steps that it reads, up to 8192
embed: none
train:
  by_channel: true
  batch_size: 64
  epochs: 0
  loss: pinball
traits:
  since_format: 2
  trained: false
  pretrained: true
  context: own
  reads: [past, future]
  extrapolates: true
  cost: 120
  exports: false
  forecast_keys:
    point: median
