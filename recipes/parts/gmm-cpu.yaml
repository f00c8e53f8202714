about: Gaussian mixtures fitted on a subsample of each class's frames.
set:
  gmm.frames_per_class: 20000
