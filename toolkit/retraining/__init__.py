"""Change an ONNX model's weights by training, and write them back into its graph."""
