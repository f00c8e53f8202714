about: Multi-scale DenseNet and the GMM on TUT 2017, with 1% sample dropout
extends: [parts/feng]
set:
  densenet.multi_scale: true
  cull.ratio: 0.01
