# @package _global_
# Many series to learn from, and each is scored on its end alone.
train:
  loss: smape_mase
  lr: 6e-3
  epochs: 8
  epoch_steps: 400
  patience: 8
  recent: 400
