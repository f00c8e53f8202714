title: Feng et al. 2018, Table 2 (TUT 2017)
dataset: tut2017
rows:
  GMM: {recipe: feng-multi-cull0, system: gmm, published: {cv: 74.8, eval: 61.0}}
  DenseNet: {recipe: feng-single-cull0, system: densenet, published: {cv: 78.3, eval: 68.8}}
  multi-scale DenseNet: {recipe: feng-multi-cull0, system: densenet, published: {cv: 80.4, eval: 70.5}}
  GMM with dropout: {recipe: feng-multi-cull1, system: gmm, published: {cv: 76.2, eval: 63.4}}
  DenseNet with dropout: {recipe: feng-single-cull1, system: densenet, published: {cv: 80.6, eval: 69.5}}
  multi-scale DenseNet with dropout: {recipe: feng-multi-cull1, system: densenet, published: {cv: 83.4, eval: 72.5}}
claims:
  - [DenseNet, GMM]
  - [multi-scale DenseNet, DenseNet]
  - [GMM with dropout, GMM]
  - [DenseNet with dropout, DenseNet]
  - [multi-scale DenseNet with dropout, multi-scale DenseNet]
