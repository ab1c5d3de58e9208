"""Check the labels against what the rows show, and look for a mark on the rows that fail."""
