# @package _global_
model:
  name: MambaEncDec
  d_model: 32
  d_state: 8
  d_conv: 3
  e_layers: 1 # of the encoder; the decoder has one
  gate: multiply # or add
  dropout: 0.0
  backend: auto # of the scan: auto, numba, triton, parallel or loop
train:
  by_channel: true
  batch_size: 64
  epochs: 6
  epoch_steps: 300
  lr: 5e-3
  weight_decay: 0.05
  schedule: cosine
  loss: mae
  average: 0.99
  val_samples: 8192
traits:
  context: window
  reads: [past]
