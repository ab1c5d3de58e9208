"""What every study uses: models, rows, attacks, the cache and the results."""
