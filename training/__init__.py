"""Offline work: read data, attack a model, and fit a detector."""
