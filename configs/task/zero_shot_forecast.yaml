# @package _global_
# The long-term protocol, for a pretrained model that learns nothing from the data.
defaults:
  - override /model: FlowState
task: zero_shot_forecast
train:
  epochs: 0
  val_samples: 64 # there is no epoch to choose
