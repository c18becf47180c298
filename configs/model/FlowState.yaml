# @package _global_
model:
  name: FlowState
  point: mean  # of the nine quantiles, or median
  cycle: null  # the steps in a cycle, which set the time scale; by default each series' own
  precision: auto  # bfloat16 products where the processor has them, or float32
embed: none
train:
  by_channel: true
  batch_size: 8
  epochs: 0  # more fine-tune it
  epoch_steps: 50
  lr: 2e-5
  clip: 1.0
  loss: pinball
traits:
  since_format: 2
  trained: false
  pretrained: true
  context: own
  reads: []
  extrapolates: true
  cost: 80
  exports: false
  forecast_keys:
    point: median
