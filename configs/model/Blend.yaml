# @package _global_
model:
  name: Blend
  members: [PatchSSM, FlowState] # each with its own preset, under the keys that you set
traits:
  since_format: 2
