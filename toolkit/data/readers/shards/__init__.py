"""Data sets that come in a few large files: Parquet, Arrow, and tar or WebDataset."""
