"""Gradients of an ONNX model, from a small interpreter that runs its nodes in torch."""
