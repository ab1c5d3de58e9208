"""Find the clusters into which each class falls."""
