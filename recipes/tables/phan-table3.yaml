title: Phan et al. 2017, Table 3 (TUT 2016)
dataset: tut2016
rows:
  1-max CNN-LTE: {recipe: phan2016-1-max, system: cnn_lte, published: {cv: 80.3}}
  1-mean CNN-LTE: {recipe: phan2016-1-mean, system: cnn_lte, published: {cv: 79.8}}
  1-mix CNN-LTE: {recipe: phan2016-1-mix, system: cnn_lte, published: {cv: 81.2}}
  LTE0-Gam: {recipe: phan2016-1-mix, system: lte0_gam, published: {cv: 72.6}}
  LTE0-MFCC: {recipe: phan2016-1-mix, system: lte0_mfcc, published: {cv: 69.9}}
  LTE0-Log: {recipe: phan2016-1-mix, system: lte0_log, published: {cv: 72.8}}
  LTE1-Gam: {recipe: phan2016-1-mix, system: lte1_gam, published: {cv: 70.7}}
  LTE1-MFCC: {recipe: phan2016-1-mix, system: lte1_mfcc, published: {cv: 72.2}}
  LTE1-Log: {recipe: phan2016-1-mix, system: lte1_log, published: {cv: 73.5}}
  LTE-Fusion: {recipe: phan2016-1-mix, system: lte_fusion, published: {cv: 77.0}}
  GMM: {recipe: phan2016-gmm, system: gmm, published: {cv: 72.5}}
claims:
  - [1-mix CNN-LTE, LTE-Fusion]
  - [1-mix CNN-LTE, 1-max CNN-LTE]
  - [1-max CNN-LTE, 1-mean CNN-LTE]
  - [LTE-Fusion, LTE1-Log]
  - [LTE-Fusion, GMM]
