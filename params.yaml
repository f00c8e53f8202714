# docs/parameters.md explains each value.
seed: 0

dataset:
  name: demo
  path: ''
  corrections: ''
  seed: 0
  clip_seconds: 30
  folds: 3
  split_by: group
  skip_bad: false
  remove_errors: true

audio:
  sample_rate: 44100
  frame_seconds: 0.05
  hop_seconds: 0.025

denoise:
  window_seconds: 1.536

features:
  segment_seconds: 0.5
  segment_hop_seconds: 0.25
  mel_bands: 128

augmentation:
  enabled: true
  copies: 3

label_tree:
  enabled: true
  trees: 100
  rows_per_tree: 8192
  parts: 4

cull:
  ratio: 0.01
  criterion: variance

cnn:
  enabled: true
  dynamics_frames: [128, 512]
  logit: true
  crop_segments: 32
  pooling: 1-mix
  widths: [3, 5, 7]
  filters: 500
  dropout: 0.5
  node_dropout: 0.3
  l2: 0.001
  epochs: auto
  batch_size: 50
  learning_rate: 0.001
  schedule: cosine
  mixup: 1
  precision: float32
  runs: 1

densenet:
  enabled: true
  multi_scale: true
  texture: true
  band_bias: true
  blocks: [2, 2, 2]
  growth: 16
  bottleneck: 16
  patch_frames: 256
  epochs: auto
  batch_size: 16
  learning_rate: 0.003
  schedule: cosine
  mixup: 0.3
  precision: float32
  runs: 1

gmm:
  enabled: true
  components: 16
  iterations: 40
  frames_per_class: 20000

svm:
  enabled: true
  costs: [10, 30, 100]
  most_clips: 5000

stats:
  enabled: true

compact:
  enabled: false

pretrained:
  model: laion/clap-htsat-fused
  revision: main

transfer:
  enabled: false

ensemble:
  enabled: true
  fit_weights: true
  cnn_lte: 2
  compact: 1
  densenet: 0.5
  gmm: 0
  lte_fusion: 0
  stats: 2
  transfer: 8

package:
  enabled: true
  systems: all

score:
  evaluation: false
  by: auto

robustness:
  enabled: true
  clips: 60
  seconds: 600
