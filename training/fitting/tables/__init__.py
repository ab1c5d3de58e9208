"""What `fit` does differently for a table: its attacks, its heads and its report."""
