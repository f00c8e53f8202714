about: DCASE's low-complexity task, with 1 s clips, 128 kB and 30 million MACs. Its data set is tau2022.
extends: [compact]
set:
  dataset.clip_seconds: 1
  dataset.split_by: group
  augmentation.enabled: true
