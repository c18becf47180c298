# @package _global_
model:
  name: Mamba2
  d_model: 32
  expand: 2 # a block's inner width, as a multiple of d_model
  headdim: 32 # the channels of a head; a narrower block is one head
  ngroups: 1 # of heads that share B and C
  d_state: 16
  d_conv: 4
  e_layers: 2
  dropout: 0.0
  head: linear # linear, tail, or auto: tail unless pred_len exceeds seq_len
  backend: auto # of the scan: auto, chunked, numba, triton, parallel or loop
train: # as for S4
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
  since_format: 2
  context: window
  reads: [past]
