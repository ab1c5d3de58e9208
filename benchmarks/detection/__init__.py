"""Measure detection beside its rivals. `python -m benchmarks.detection --help` says how."""
