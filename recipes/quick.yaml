about: Only the clip statistics system, which trains in seconds and gives the smallest model.
systems: [stats]
set:
  label_tree.enabled: false
  package.enabled: true
