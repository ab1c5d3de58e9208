"""Compare the classes, and say whether one of them has a backdoor."""
