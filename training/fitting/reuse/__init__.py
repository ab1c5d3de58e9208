"""What `fit` takes over from an earlier deployment: its settings, and its reviewed rows."""
