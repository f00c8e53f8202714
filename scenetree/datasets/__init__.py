"""Data sets: from files and manifests to clips, labels, groups and splits."""
