about: 1-mean CNN-LTE and the SVMs on DCASE 2013
extends: [parts/phan2013]
set:
  cnn.pooling: 1-mean
