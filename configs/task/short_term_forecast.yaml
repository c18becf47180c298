# @package _global_
# The M4 protocol: test on each series' last horizon and validate on the one before.
task: short_term_forecast
train:
  loss: smape
  monitor: owa
  lr: 1e-3
  schedule: cosine
  epoch_steps: 200
