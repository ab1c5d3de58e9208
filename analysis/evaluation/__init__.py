"""Measure a bundle on rows that it has not seen: `nccr evaluate`."""
