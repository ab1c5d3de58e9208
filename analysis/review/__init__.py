"""`nccr review`: a page on which to look at a sidecar's flagged rows, and to mark them."""
