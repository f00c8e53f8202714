about: feng-multi-cull20, sized for a laptop
extends: [feng-multi-cull20, parts/feng-cpu]
