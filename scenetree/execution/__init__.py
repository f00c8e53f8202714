"""Task executors, the disk cache and code fingerprints."""
