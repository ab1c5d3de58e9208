"""One reader for each kind of DATA. A reader lists the rows without loading them."""
