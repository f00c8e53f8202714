"""Timings beside the alternatives. `make bench` runs them."""
