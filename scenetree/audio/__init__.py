"""Decoding, inspection and segmentation of recordings."""
