about: phan2013-1-mean, sized for a laptop
extends: [phan2013-1-mean, parts/phan-cpu]
set:
  cnn.epochs: 60
