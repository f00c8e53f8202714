about: phan2016-gmm, sized for a laptop
extends: [phan2016-gmm, parts/gmm-cpu]
