"""The example systems that `scenetree add-system` copies, with `example` replaced by the new name."""
