about: phan2016-1-mix, sized for a laptop
extends: [phan2016-1-mix, parts/phan-cpu]
set:
  cnn.runs: 2
