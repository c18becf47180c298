# @package _global_
data:
  name: Solar
  format: matrix
  files:
    Solar/solar_AL.txt.gz: null
  shape: [52560, 137]
  mirrors:
    - https://raw.githubusercontent.com/laiguokun/multivariate-time-series-data/7f402f185cc2435b5e66aed13a3b560ed142e023/solar-energy/
  read:
    freq: 10min
  repair: false
  season: 144
  marks: none
