"""Lists that name pictures or sound files and give their labels: as DATA, or beside the files."""
