# @package _global_
model:
  name: MambaSimple
  d_model: 128
  expand: 2 # a block's inner width, as a multiple of d_model
  d_state: 16 # TSLib passes this as d_ff
  d_conv: 4
  e_layers: 2
  dropout: 0.1
  head: auto # tail, linear, or auto: tail unless pred_len exceeds seq_len
  backend: auto # of the scan: auto, numba, triton, parallel or loop
traits:
  context: window
  reads: [past]
