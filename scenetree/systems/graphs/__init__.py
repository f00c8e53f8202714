"""ONNX graphs: their construction, execution and complexity. No module here imports Keras."""
