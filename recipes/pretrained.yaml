about: A frozen pretrained encoder and clip statistics. Requires the `pretrained` extra.
systems: [stats, transfer]
set:
  label_tree.enabled: false
  ensemble.enabled: true
  package.enabled: true
