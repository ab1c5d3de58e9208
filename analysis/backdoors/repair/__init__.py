"""Train a backdoor out of a model."""
