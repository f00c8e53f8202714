about: feng-multi-cull1, sized for a laptop
extends: [feng-multi-cull1, parts/feng-cpu]
