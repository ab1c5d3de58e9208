"""The tables of docs/studies.md."""
