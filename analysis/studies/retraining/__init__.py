"""Make a model more robust."""
