"""Measure detection beside its baselines. `python -m benchmarks.detection --help` says how."""
