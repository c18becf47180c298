model:
  name: Chronos2
  point: mean
  context: 2048
data:
  name: demo
  root: null
  path: table.csv
  files: {}
  mirrors: []
  shape: null
  format: table
  read: {}
  repair: true
  target: []
  future: []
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
  min_history: null
  season: null
  marks: null
train:
  epochs: 0
  batch_size: 64
  lr: 0.0001
  patience: 3
  max_steps: null
  epoch_steps: null
  val_samples: null
  recent: null
  loss: pinball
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
task: long_term_forecast
seq_len: 24
label_len: 48
pred_len: 4
horizons: []
eval_windows: 8
features: M
embed: none
levels:
- 80.0
- 95.0
seed: 2021
device: auto
out: Chronos2
runs: runs
