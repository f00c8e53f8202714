about: The paper's protocol for TUT 2016.
extends: [parts/phan]
set:
  dataset.name: tut2016
  cnn.epochs: 500
  cnn.batch_size: 50
  cnn.runs: 1
