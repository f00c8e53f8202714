about: feng-multi-cull0, sized for a laptop
extends: [feng-multi-cull0, parts/feng-cpu]
