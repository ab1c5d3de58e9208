"""Measure the scan."""
