"""What every study uses: models, rows, the cache and the results."""
