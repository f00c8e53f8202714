about: Phan et al. 2017, section 2.1 and Table 1, with the SVM baselines.
extends: [parts/common]
set:
  dataset.remove_errors: true
  audio.frame_seconds: 0.05
  audio.hop_seconds: 0.025
  label_tree.enabled: true
  label_tree.trees: 200
  label_tree.rows_per_tree: all
  label_tree.parts: 10
  svm.enabled: true
  svm.costs: [10, 30, 100]
  cnn.enabled: true
  cnn.dynamics_frames: []
  cnn.logit: false
  cnn.crop_segments: all
  cnn.widths: [3, 5, 7]
  cnn.filters: 500
  cnn.dropout: 0.5
  cnn.node_dropout: 0
  cnn.l2: 0.001
  cnn.learning_rate: 0.0001
  cnn.schedule: constant
  cnn.mixup: 0
