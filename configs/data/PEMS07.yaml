# @package _global_
data:
  name: PEMS07
  format: matrix
  files:
    PEMS/PEMS07.npz: null
  shape: [28224, 883]
  mirrors:
    - https://raw.githubusercontent.com/guoshnBJTU/ASTGNN/9c2e19b98c4cedf1f35214d8789685b6381b3aad/data/PEMS07/
  read:
    freq: 5min
  repair: false
  season: 288
  marks: none
  split: [0.6, 0.2, 0.2]
  separate_splits: true
  usual_horizons: [12, 24, 48, 96]
pred_len: 12
