# @package _global_
data:
  name: Weather
  files:
    weather/weather.csv: 34ee981d07313e51da2a50bb600072c8ae4a69cb4b0651f4cb93a069d7a2ba63
  mirrors:
    - https://huggingface.co/datasets/thuml/Time-Series-Library/resolve/main/weather/
  repair: false
  season: 144
  marks: h
