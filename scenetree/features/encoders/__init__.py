"""Frozen encoders from the Hugging Face hub. They require the `pretrained` extra."""
