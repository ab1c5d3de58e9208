"""Passes over an ONNX graph, one to a file. None runs a model or changes its argument."""
