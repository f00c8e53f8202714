about: 1-mix CNN-LTE and the SVMs on TUT 2016
extends: [parts/phan2016]
set:
  cnn.pooling: 1-mix
