"""Compare generators of failing tests, each with the same number of passes of the model."""
