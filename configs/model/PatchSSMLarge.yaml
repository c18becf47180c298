# @package _global_
model:
  name: PatchSSMLarge
  networks: 4
  recent_len: 96
  mixtures: 4
  trust: 0.75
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
  counts_targets: true
  batch_size: 1024
  epochs: 6
  epoch_steps: 100
  patience: 3
  val_samples: 12288
  monitors_horizons: true
  loss: near_mae
  lr: 6e-3
  weight_decay: 0.01
  schedule: cosine
  warmup: 0.03
  average: 0.98
traits:
  since_format: 2
  context: window
  reads: [past, future]
  longest_lookback: 1440
