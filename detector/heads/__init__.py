"""Small specialists, each of which scores rows for one kind of trouble, in NumPy."""
