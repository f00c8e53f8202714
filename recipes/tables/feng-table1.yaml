title: Feng et al. 2018, Table 1 (TUT 2017)
dataset: tut2017
rows:
  ratio 0: {recipe: feng-multi-cull0, system: densenet, published: {cv: 80.3, eval: 70.6}}
  ratio 0.01: {recipe: feng-multi-cull1, system: densenet, published: {cv: 83.4, eval: 72.5}}
  ratio 0.1: {recipe: feng-multi-cull10, system: densenet, published: {cv: 82.5, eval: 71.8}}
  ratio 0.2: {recipe: feng-multi-cull20, system: densenet, published: {cv: 80.2, eval: 70.7}}
claims:
  - [ratio 0.01, ratio 0]
  - [ratio 0.1, ratio 0]
  - [ratio 0.01, ratio 0.2]
