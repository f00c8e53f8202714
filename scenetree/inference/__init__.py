"""The model artifact, its file formats and its predictor."""
