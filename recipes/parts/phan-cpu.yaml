about: Trees fitted on subsamples, and few epochs at a higher, decaying learning rate.
set:
  label_tree.rows_per_tree: 8192
  label_tree.parts: 4
  cnn.epochs: 20
  cnn.learning_rate: 0.001
  cnn.schedule: cosine
