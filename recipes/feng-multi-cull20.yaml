about: Multi-scale DenseNet on TUT 2017, with 20% sample dropout
extends: [parts/feng]
set:
  gmm.enabled: false
  densenet.multi_scale: true
  cull.ratio: 0.2
