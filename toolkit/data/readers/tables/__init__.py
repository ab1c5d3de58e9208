"""Tables of numbers and categories, from CSV files or from Arrow."""
