about: The settings shared by the papers' recipes. Each of those enables the systems that it needs.
systems: []
set:
  dataset.clip_seconds: 30
  dataset.split_by: group
  dataset.remove_errors: false
  audio.sample_rate: 44100
  audio.frame_seconds: 0.04
  audio.hop_seconds: 0.02
  denoise.window_seconds: 1.536
  features.segment_seconds: 0.5
  features.segment_hop_seconds: 0.25
  features.mel_bands: 128
  augmentation.enabled: false
  cull.ratio: 0
  cull.criterion: variance
  label_tree.enabled: false
  gmm.components: 16
  gmm.iterations: 40
  gmm.frames_per_class: all
  ensemble.enabled: false
  package.enabled: false
  score.evaluation: false
  robustness.enabled: false
