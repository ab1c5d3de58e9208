"""Classifiers of many kinds, each written out by a real exporter."""
