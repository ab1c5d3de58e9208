"""Fit a detector from a model and clean data. `fit.py` has the steps in order."""
