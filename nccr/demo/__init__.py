"""The model, traffic and picture of `nccr demo`."""
