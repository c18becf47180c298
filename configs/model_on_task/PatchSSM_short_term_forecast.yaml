# @package _global_
# Many series to learn from, and each is scored on its end alone.
train:
  loss: smape_mase
  lr: 4e-3
  epochs: 16
  patience: 4
  recent: 300
