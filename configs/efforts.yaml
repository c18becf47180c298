# What `ssmcast forecast` does at each --effort.
#   members: the models that it blends, each with its weight before any error has been seen
#   seconds: the CPU time that a costly member may take for one forecast of all series, by its trait `cost`
#   descends: whether members go on by gradient descent from their closed form. Beside a pretrained model
#     that gains next to nothing, so `alone` does it only if some series must do without one.
#   adapts: whether effects, odd history and counts get their own stages, which ONNX cannot hold.
#     Without, --holidays and --static give only the effects of the date, frozen as fitted, which it can
fast:
  members: {PatchSSM: 1, Linear: 1, Smoothing: 2, SeasonalNaive: 0.5, Naive: 0.5}
  seconds: 0
  descends: never
  adapts: false
normal:
  members: {FlowState: 4, PatchSSM: 1, Linear: 1, Smoothing: 2, SeasonalNaive: 0.5, Naive: 0.5}
  seconds: 30
  descends: alone
  adapts: true
best:
  members: {FlowState: 4, Chronos2: 4, PatchSSM: 1, Linear: 1, Smoothing: 2, SeasonalNaive: 0.5, Naive: 0.5}
  seconds: 300
  descends: always
  adapts: true
