# The keys that TSLib's model files read, with its defaults. A file without a preset of its own gets these.
model:
  d_model: 512
  d_ff: 2048
  n_heads: 8
  e_layers: 2
  d_layers: 1
  dropout: 0.1
  activation: gelu
  factor: 1
  distil: true
  use_norm: 1
  channel_independence: 1
  individual: false
  moving_avg: 25
  decomp_method: moving_avg
  patch_len: 16
  seg_len: 96
  expand: 2
  d_conv: 4
  tv_dt: 0
  tv_B: 0
  tv_C: 0
  use_D: 0
  top_k: 5
  num_kernels: 6
  down_sampling_layers: 0
  down_sampling_window: 1
  down_sampling_method: null
  p_hidden_dims: [128, 128]
  p_hidden_layers: 2
  node_dim: 10
  gcn_depth: 2
  gcn_dropout: 0.3
  propalpha: 0.3
  conv_channel: 32
  skip_channel: 32
  alpha: 0.1
  top_p: 0.5
  pos: 1
  auxiliary_weight: 1.0 # not TSLib's: the weight of a loss that `forward` returns beside its forecast
