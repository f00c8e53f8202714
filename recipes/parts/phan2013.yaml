about: The paper's protocol for DCASE 2013.
extends: [parts/phan]
set:
  dataset.name: dcase2013
  cnn.epochs: 200
  cnn.batch_size: 30
  cnn.runs: 5
