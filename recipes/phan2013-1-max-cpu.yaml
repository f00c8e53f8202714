about: phan2013-1-max, sized for a laptop
extends: [phan2013-1-max, parts/phan-cpu]
set:
  cnn.epochs: 60
