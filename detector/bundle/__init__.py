"""The file that `fit` writes. `docs/bundle.md` gives the format."""
