about: feng-multi-cull10, sized for a laptop
extends: [feng-multi-cull10, parts/feng-cpu]
