"""Prometheus rules over the sidecar's metrics."""
