"""A real MLServer, as an upstream and as a baseline."""
