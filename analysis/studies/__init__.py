"""Offline studies of coverage and robustness. Users call them through `nccr.study`."""
