"""What the sidecar learns from its traffic and tells its operator: metrics, logs and alerts."""
