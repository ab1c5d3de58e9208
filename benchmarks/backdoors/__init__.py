"""A zoo of backdoored and clean models, on which to measure an audit and a repair."""
