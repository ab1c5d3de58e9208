"""Read the user's data, and describe it."""
