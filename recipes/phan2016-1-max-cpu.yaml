about: phan2016-1-max, sized for a laptop
extends: [phan2016-1-max, parts/phan-cpu]
set:
  cnn.runs: 2
