"""The export of `compact` as one ONNX graph from a waveform to probabilities and confidence."""
