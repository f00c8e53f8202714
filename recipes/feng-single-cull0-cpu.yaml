about: feng-single-cull0, sized for a laptop
extends: [feng-single-cull0, parts/feng-cpu]
