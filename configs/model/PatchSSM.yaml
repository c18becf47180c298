# @package _global_
model:
  name: PatchSSM
  patch_len: 12
  max_patches: 15
  head_patches: 8
  d_model: 32
  d_state: 8
  d_conv: 2
  expand: 2
  e_layers: 2
  head_rank: 48
  dropout: 0.1
embed: none
train:
  by_channel: true
  batch_size: 256
  epochs: 12
  epoch_steps: 100
  patience: 4
  val_samples: 8192
  loss: near_mae
  lr: 6e-3
  weight_decay: 0.01
  schedule: cosine
  warmup: 0.03
  average: 0.99
traits:
  context: window
  reads: [past, future]
  closed_form_keys: {e_layers: 0}  # their output would be multiplied by zero
