"""How much of a network a test set exercises."""
