about: feng-single-cull1, sized for a laptop
extends: [feng-single-cull1, parts/feng-cpu]
