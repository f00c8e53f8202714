"""Simulated recording conditions: augmented training copies and held-out test conditions."""
