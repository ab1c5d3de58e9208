"""Offline studies of coverage and robustness. `nccr.study` is their public face."""
