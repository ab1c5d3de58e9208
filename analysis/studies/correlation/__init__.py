"""Which measures move together over a family of models."""
