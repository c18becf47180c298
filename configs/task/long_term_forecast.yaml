# @package _global_
# Every window of a train, a validation and a test split, scored by MSE and MAE on the standardised scale.
task: long_term_forecast
