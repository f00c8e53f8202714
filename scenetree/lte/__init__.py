"""Label tree embedding (Phan et al. 2017, section 2)."""
