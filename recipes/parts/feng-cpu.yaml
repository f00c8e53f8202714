about: A compact network, short patches and few epochs.
extends: [parts/gmm-cpu]
set:
  densenet.blocks: [2, 3, 4, 3]
  densenet.growth: 16
  densenet.bottleneck: 32
  densenet.patch_frames: 64
  densenet.epochs: 24
  densenet.batch_size: 16
  densenet.learning_rate: 0.003
