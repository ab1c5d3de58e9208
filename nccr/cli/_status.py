"""Exit statuses."""

POISONED, BAD_INPUT, INTERNAL_FAULT, INCONCLUSIVE, BROKEN_PIPE = 1, 2, 3, 4, 141


class Finding(SystemExit):
    """Ends a command that did its work with a status other than 0."""
