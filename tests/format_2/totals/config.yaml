model:
  name: Smoothing
  members:
  - model:
      name: Smoothing
    train:
      epochs: 6
      batch_size: 512
      lr: 0.001
      patience: 3
      max_steps: null
      epoch_steps: 10
      val_samples: 4096
      recent: null
      loss: mae
      quantile_head: false
      monitor: mae
      monitors_horizons: false
      schedule: cosine
      warmup: 0.0
      state_lr: 0.001
      weight_decay: 0.0
      clip: null
      average: null
      by_channel: true
      counts_targets: false
      precision: fp32
      cuda_graphs: true
    seq_len: 128
    embed: timeF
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
  batch_size: 512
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
seq_len: 128
label_len: 48
pred_len: 4
horizons: []
eval_windows: null
features: MS
embed: timeF
levels:
- 80.0
- 95.0
seed: 2021
device: auto
out: totals
runs: runs
