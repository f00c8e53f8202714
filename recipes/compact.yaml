about: Only the compact network, which `scenetree export` turns into one ONNX graph.
systems: [compact]
set:
  label_tree.enabled: false
  package.enabled: true
  package.systems: all
