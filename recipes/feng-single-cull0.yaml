about: Single-scale DenseNet and the GMM on TUT 2017, with 0% sample dropout
extends: [parts/feng]
set:
  densenet.multi_scale: false
  cull.ratio: 0
