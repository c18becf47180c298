# @package _global_
# A few steps, to see that a set-up works.
train:
  max_steps: 5
