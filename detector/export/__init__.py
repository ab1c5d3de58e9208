"""Write a bundle as one ONNX model, which gives the verdicts without nccr."""
