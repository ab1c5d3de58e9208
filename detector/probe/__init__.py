"""The rewritten graph that answers a batch and measures its NCCR in one runtime call."""
