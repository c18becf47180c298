model:
  name: auto
  members:
  - model:
      name: PatchSSM
      patch_len: 12
      max_patches: 15
      head_patches: 8
      d_model: 32
      d_state: 8
      d_conv: 2
      expand: 2
      e_layers: 0
      head_rank: 48
      dropout: 0.1
    train:
      epochs: 0
      batch_size: 256
      lr: 0.006
      patience: 4
      max_steps: null
      epoch_steps: 10
      val_samples: 128
      recent: null
      loss: near_mae
      quantile_head: false
      monitor: mae
      monitors_horizons: false
      schedule: cosine
      warmup: 0.03
      state_lr: 0.001
      weight_decay: 0.01
      clip: null
      average: 0.99
      by_channel: true
      counts_targets: false
      precision: fp32
      cuda_graphs: true
    seq_len: 14
    embed: none
data:
  name: table
  root: null
  path: null
  files: {}
  mirrors: []
  shape: null
  format: table
  read: {}
  repair: true
  target:
  - sales
  future:
  - promo
  split:
  - 0.7
  - 0.1
  - 0.2
  separate_splits: false
  usual_horizons:
  - 96
  - 192
  - 336
  - 720
  min_history: 24
  season: null
  marks: null
train:
  epochs: 10
  batch_size: 256
  lr: 0.0001
  patience: 3
  max_steps: null
  epoch_steps: null
  val_samples: null
  recent: null
  loss: mse
  quantile_head: false
  monitor: mse
  monitors_horizons: false
  schedule: halving
  warmup: 0.0
  state_lr: 0.001
  weight_decay: 0.0
  clip: null
  average: null
  by_channel: true
  counts_targets: false
  precision: fp32
  cuda_graphs: true
task: rolling_forecast
seq_len: 14
label_len: 48
pred_len: 4
horizons: []
eval_windows: null
features: MS
embed: none
levels:
- 80.0
- 95.0
seed: 2021
device: auto
out: fast
runs: runs
