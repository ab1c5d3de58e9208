"""Self-contained HTML pages: no script, and nothing fetched."""
