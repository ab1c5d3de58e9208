"""The gRPC front: the Open Inference Protocol on the wire, and the proxy to a gRPC upstream."""
