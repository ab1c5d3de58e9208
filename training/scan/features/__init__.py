"""Describe each row by a short vector, and keep the vectors on disk."""
