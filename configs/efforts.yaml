# What `ssmcast forecast` does at each --effort.
#   members: the models that it blends
#   seconds: the CPU time that a costly member may take for one forecast of all series, by its trait `cost`
#   adapts: whether effects, odd history and counts get their own stages, which ONNX cannot hold
fast:
  members: [PatchSSM, Linear, Smoothing, SeasonalNaive, Naive]
  seconds: 0
  adapts: false
normal:
  members: [FlowState, PatchSSM, Linear, Smoothing, SeasonalNaive, Naive]
  seconds: 30
  adapts: true
best:
  members: [FlowState, Chronos2, PatchSSM, Linear, Smoothing, SeasonalNaive, Naive]
  seconds: 300
  adapts: true
