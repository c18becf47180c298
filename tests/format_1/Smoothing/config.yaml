model:
  name: Smoothing
data:
  name: demo
  root: null
  path: table.csv
  files: {}
  mirrors: []
  format: table
  read: {}
  repair: true
  target: []
  future: []
  split:
  - 0.7
  - 0.1
  - 0.2
  min_history: null
  season: null
  marks: null
train:
  epochs: 2
  batch_size: 512
  lr: 0.01
  patience: 3
  max_steps: null
  epoch_steps: 30
  val_samples: null
  recent: null
  loss: mse
  monitor: mse
  schedule: halving
  warmup: 0.0
  state_lr: 0.001
  weight_decay: 0.0
  clip: null
  average: null
  by_channel: true
  precision: fp32
  cuda_graphs: true
task: long_term_forecast
seq_len: 48
label_len: 48
pred_len: 4
horizons: []
features: M
embed: none
levels:
- 80.0
- 95.0
seed: 2021
device: auto
out: Smoothing
runs: runs
