# @package _global_
model:
  name: Linear
embed: none
train:
  by_channel: true
  batch_size: 1024
