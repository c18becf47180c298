# @package _global_
model:
  name: FlowState
  point: mean  # of the nine quantiles, or median
  cycle: 0  # the steps in the data's cycle; 0 takes it from the data
  precision: auto  # bfloat16 products where the processor has them, or float32
embed: none
train:
  by_channel: true
  batch_size: 8
  epochs: 0  # more fine-tune it
  loss: pinball
traits:
  trained: false
  pretrained: true
  context: own
  reads: []
  extrapolates: true
  cost: 50
  exports: false
  forecast_keys:
    point: median
