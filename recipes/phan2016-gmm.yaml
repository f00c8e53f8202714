about: The challenge's GMM baseline on TUT 2016
extends: [parts/common]
set:
  dataset.name: tut2016
  gmm.enabled: true
