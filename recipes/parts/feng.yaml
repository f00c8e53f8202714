about: Feng et al. 2018. The paper gives no depths or optimizer, so the sizes are DenseNet-121's.
extends: [parts/common]
set:
  dataset.name: tut2017
  score.evaluation: true
  gmm.enabled: true
  densenet.enabled: true
  densenet.texture: false
  densenet.band_bias: false
  densenet.blocks: [6, 12, 24, 16]
  densenet.growth: 32
  densenet.bottleneck: 128
  densenet.patch_frames: 128
  densenet.epochs: 200
  densenet.batch_size: 32
  densenet.learning_rate: 0.001
  densenet.schedule: cosine
  densenet.mixup: 0
  densenet.runs: 1
