"""Exit statuses."""

FOUND, BAD_INPUT, INTERNAL_FAULT, INCONCLUSIVE, BROKEN_PIPE = 1, 2, 3, 4, 141


class Finding(SystemExit):
    """Ends a command that did its work with a status other than 0."""


def end_with(verdict: str) -> None:
    """End a scan, an audit or a repair with its verdict's status, unless that is 0."""
    if verdict != "no evidence":
        raise Finding(INCONCLUSIVE if verdict == "inconclusive" else FOUND)
