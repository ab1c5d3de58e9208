"""Audit a model for a backdoor, and repair it, from its ONNX file and some clean rows."""
