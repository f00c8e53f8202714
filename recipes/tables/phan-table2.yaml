title: Phan et al. 2017, Table 2 (DCASE 2013)
dataset: dcase2013
rows:
  1-max CNN-LTE: {recipe: phan2013-1-max, system: cnn_lte, published: {cv: 88.8}}
  1-mean CNN-LTE: {recipe: phan2013-1-mean, system: cnn_lte, published: {cv: 88.4}}
  1-mix CNN-LTE: {recipe: phan2013-1-mix, system: cnn_lte, published: {cv: 89.4}}
  LTE0-Gam: {recipe: phan2013-1-mix, system: lte0_gam, published: {cv: 73.0}}
  LTE0-MFCC: {recipe: phan2013-1-mix, system: lte0_mfcc, published: {cv: 75.0}}
  LTE0-Log: {recipe: phan2013-1-mix, system: lte0_log, published: {cv: 83.0}}
  LTE1-Gam: {recipe: phan2013-1-mix, system: lte1_gam, published: {cv: 80.0}}
  LTE1-MFCC: {recipe: phan2013-1-mix, system: lte1_mfcc, published: {cv: 80.0}}
  LTE1-Log: {recipe: phan2013-1-mix, system: lte1_log, published: {cv: 84.0}}
  LTE-Fusion: {recipe: phan2013-1-mix, system: lte_fusion, published: {cv: 86.0}}
claims:
  - [1-mix CNN-LTE, LTE-Fusion]
  - [1-mix CNN-LTE, 1-max CNN-LTE]
  - [1-max CNN-LTE, 1-mean CNN-LTE]
  - [LTE-Fusion, LTE1-Log]
