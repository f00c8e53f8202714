"""Keras layers, architectures and the training loop. Only `access` and `constants` do not import Keras."""
