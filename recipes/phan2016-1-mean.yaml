about: 1-mean CNN-LTE and the SVMs on TUT 2016
extends: [parts/phan2016]
set:
  cnn.pooling: 1-mean
