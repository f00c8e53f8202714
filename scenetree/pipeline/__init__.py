"""Support for the DVC stages: paths, the stage runner, the training driver and workspaces."""
