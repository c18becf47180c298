# @package _global_
model:
  name: S4
  kernel: dplr # dplr is S4 proper; diag is S4D
  d_model: 32
  d_state: 32 # real states for each channel; must be even
  e_layers: 2
  dropout: 0.0
  head: linear # linear, tail, or auto: tail unless pred_len exceeds seq_len
train:
  by_channel: true
  batch_size: 64
  epochs: 6
  epoch_steps: 300
  lr: 5e-3
  state_lr: 1e-3
  weight_decay: 0.05
  schedule: cosine
  loss: mae
  average: 0.99
  val_samples: 8192
traits:
  context: window
  reads: [past]
