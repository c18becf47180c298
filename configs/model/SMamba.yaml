# @package _global_
# The sizes and the rate are those of the paper's script for ETTh1.
model:
  name: SMamba
  d_model: 256
  d_ff: 256
  expand: 1 # a block's inner width, as a multiple of d_model
  d_state: 2
  d_conv: 2
  e_layers: 2
  dropout: 0.1
  backend: auto # of the scan: auto, numba, triton, parallel or loop
train:
  lr: 7e-5
traits:
  since_format: 2
  context: window
  reads: [past]
