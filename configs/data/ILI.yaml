# @package _global_
data:
  name: ILI
  files:
    illness/national_illness.csv: 93601f64d2566dc796ca4305adad8b8560c2db1a1ff04543c3bd813a7263570a
  mirrors:
    - https://huggingface.co/datasets/thuml/Time-Series-Library/resolve/main/illness/
  repair: false
  season: 52
  marks: h
  usual_horizons: [24, 36, 48, 60]
seq_len: 36
label_len: 18
pred_len: 24
