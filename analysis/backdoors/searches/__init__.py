"""Searches that measure how easily a model is led to each class."""
