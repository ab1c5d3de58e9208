"""The file that `fit` writes. `docs/reference/bundle.md` gives the format."""
