"""The HTTP front: the Open Inference Protocol as JSON, and the proxy to an HTTP upstream."""
