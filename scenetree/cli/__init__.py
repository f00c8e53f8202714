"""The `scenetree` command: one module for each subcommand."""
