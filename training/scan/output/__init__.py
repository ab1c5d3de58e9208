"""The files that a scan writes."""
