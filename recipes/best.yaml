about: The defaults, with 120 DenseNet epochs regardless of the size of the data set.
set:
  label_tree.enabled: true
  cnn.enabled: true
  densenet.enabled: true
  densenet.epochs: 120
  stats.enabled: true
  ensemble.enabled: true
