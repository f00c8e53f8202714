# data/code/NAME holds a hash of the code that stage NAME imports, and the features that it must compute.
vars:
  - workspace_layout: 2

stages:
  fingerprint:
    cmd: python -m stages.fingerprint
    always_changed: true
    outs:
      - data/code:
          cache: false

  # Always runs, because dataset.path may lie outside the repository, where DVC cannot watch it.
  download:
    cmd: python -m stages.download
    always_changed: true
    params: [dataset, package.enabled, pretrained, score.evaluation, transfer.enabled]
    outs: [data/clips.h5, data/splits.h5, data/manifest.h5, data/provenance.h5, data/encoder.json]

  denoise:
    cmd: python -m stages.denoise
    deps: [data/code/denoise, data/clips.h5]
    params: [audio, denoise]
    outs: [data/noise.h5]

  featurize:
    cmd: python -m stages.featurize
    deps: [data/code/featurize, data/clips.h5, data/noise.h5]
    params: [audio, features]
    outs: [data/segments.h5, data/log_mel.h5, data/mfcc.h5, data/activity.h5]

  augment:
    cmd: python -m stages.augment
    deps: [data/code/augment, data/clips.h5]
    params: [seed, audio, denoise.window_seconds, features, augmentation.copies]
    outs: [data/augmented.h5]

  fit_label_tree:
    cmd: python -m stages.fit_label_tree
    deps: [data/code/fit_label_tree, data/splits.h5, data/segments.h5]
    params: [seed, label_tree]
    outs: [models/label_trees.h5]

  embed_lte:
    cmd: python -m stages.embed_lte
    deps: [data/code/embed_lte, data/splits.h5, data/segments.h5, models/label_trees.h5]
    outs: [data/lte.h5]

  cull:
    cmd: python -m stages.cull
    deps: [data/code/cull, data/splits.h5, data/log_mel.h5]
    params: [cull, densenet.patch_frames]
    outs: [data/cull.h5]

  embed_pretrained:
    cmd: python -m stages.embed_pretrained
    deps: [data/code/embed_pretrained, data/clips.h5, data/encoder.json]
    outs: [data/pretrained.h5]

  train_cnn_lte:
    cmd: python -m stages.train_cnn_lte
    deps: [data/code/train_cnn_lte, data/splits.h5, data/lte.h5, data/log_mel.h5]
    params: [seed, cnn]
    outs: [models/systems/cnn_lte.h5]

  train_compact:
    cmd: python -m stages.train_compact
    deps: [data/code/train_compact, data/splits.h5, data/log_mel.h5, data/augmented.h5]
    params: [seed, compact]
    outs: [models/systems/compact.h5]

  train_densenet:
    cmd: python -m stages.train_densenet
    deps: [data/code/train_densenet, data/splits.h5, data/log_mel.h5, data/cull.h5]
    params: [seed, densenet]
    outs: [models/systems/densenet.h5]

  train_gmm:
    cmd: python -m stages.train_gmm
    deps: [data/code/train_gmm, data/splits.h5, data/mfcc.h5, data/cull.h5]
    params: [seed, gmm]
    outs: [models/systems/gmm.h5]

  train_lte_svm:
    cmd: python -m stages.train_lte_svm
    deps: [data/code/train_lte_svm, data/splits.h5, data/lte.h5]
    params: [seed, svm]
    outs: [models/systems/lte_svm.h5]

  train_stats:
    cmd: python -m stages.train_stats
    deps:
      - data/code/train_stats
      - data/activity.h5
      - data/augmented.h5
      - data/log_mel.h5
      - data/segments.h5
      - data/splits.h5
    params: [seed, stats]
    outs: [data/statistics.h5, models/systems/stats.h5]

  train_transfer:
    cmd: python -m stages.train_transfer
    deps: [data/code/train_transfer, data/splits.h5, data/pretrained.h5]
    params: [seed, transfer]
    outs: [models/systems/transfer.h5]

  ensemble:
    cmd: python -m stages.ensemble
    deps:
      - data/code/ensemble
      - data/code/members.json
      - data/manifest.h5
      - data/splits.h5
      - models/systems/cnn_lte.h5
      - models/systems/compact.h5
      - models/systems/densenet.h5
      - models/systems/gmm.h5
      - models/systems/lte_svm.h5
      - models/systems/stats.h5
      - models/systems/transfer.h5
    params: [ensemble, package]
    outs: [models/systems/ensemble.h5]

  package:
    cmd: python -m stages.package
    deps:
      - data/code/package
      - data/code/members.json
      - data/activity.h5
      - data/clips.h5
      - data/cull.h5
      - data/encoder.json
      - data/log_mel.h5
      - data/lte.h5
      - data/manifest.h5
      - data/provenance.h5
      - data/splits.h5
      - metrics/scores.json
      - models/label_trees.h5
      - models/systems
    params: [audio, denoise, features, package.enabled]
    outs: [models/scenetree.h5]

  score:
    cmd: python -m stages.score
    deps:
      - data/code/score
      - data/code/members.json
      - data/code/systems.json
      - data/clips.h5
      - data/manifest.h5
      - data/splits.h5
      - models/systems
      - outside
    params: [audio, features, score.by]
    outs:
      - metrics/plots
      - metrics/predictions.csv
      - metrics/scored.h5
      - metrics/submissions
      - metrics/scores.json:
          cache: false
      - metrics/details.json:
          cache: false
      - metrics/summary.md:
          cache: false

  score_robustness:
    cmd: python -m stages.score_robustness
    deps:
      - data/code/score_robustness
      - data/code/members.json
      - data/activity.h5
      - data/clips.h5
      - data/cull.h5
      - data/encoder.json
      - data/manifest.h5
      - data/provenance.h5
      - data/splits.h5
      - metrics/scores.json
      - models/label_trees.h5
      - models/scenetree.h5
      - models/systems
    params: [seed, robustness]
    outs:
      - metrics/robustness.json:
          cache: false

  report:
    cmd: python -m stages.report
    deps:
      - data/code/report
      - data/cull.h5
      - data/log_mel.h5
      - data/lte.h5
      - data/manifest.h5
      - data/splits.h5
      - metrics/details.json
      - metrics/plots
      - metrics/robustness.json
      - metrics/scored.h5
      - metrics/scores.json
      - models/label_trees.h5
      - models/scenetree.h5
      - recipes/tables
    outs: [metrics/report.html]

metrics:
  - metrics/scores.json
  - metrics/robustness.json

plots:
  - metrics/plots/confusion:
      template: confusion
      x: predicted
      y: label
  - metrics/plots/curves:
      x: epoch
      y: loss
  - metrics/plots/recall:
      template: bar_horizontal
      x: recall
      y: label
