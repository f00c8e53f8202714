about: phan2016-1-mean, sized for a laptop
extends: [phan2016-1-mean, parts/phan-cpu]
set:
  cnn.runs: 2
