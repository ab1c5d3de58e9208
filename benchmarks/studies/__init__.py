"""The tables of docs/results/studies.md."""
