"""Test whether a cluster is poison or a natural subclass."""
