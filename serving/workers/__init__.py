"""Several processes on the same ports.

Each worker is a whole `Service`. The supervisor keeps what must be one: the search for query
attacks, the memory of recent rows, the quarantine, the log of flagged rows and the metrics port.
"""
