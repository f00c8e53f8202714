"""The feature graph and its extractors."""
