# @package _global_
model:
  name: PatchSSM
  patches: 12
  head_patches: 8
  d_model: 32
  d_state: 8
  d_conv: 2
  expand: 1
  e_layers: 1
  d_ff: 128
  dropout: 0.1
  latest: 12
  gate: 0.35
  floor: 1e-3
embed: none
train:
  by_channel: true
  batch_size: 256
  epochs: 6
  epoch_steps: 200
  val_samples: 8192
  loss: near_mae
  lr: 4e-3
  weight_decay: 0.01
  schedule: cosine
  warmup: 0.03
  average: 0.99
