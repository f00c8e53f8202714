about: phan2013-1-mix, sized for a laptop
extends: [phan2013-1-mix, parts/phan-cpu]
set:
  cnn.epochs: 60
