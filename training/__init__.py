"""The trainer: fit a detector, and scan a training set for poison."""
