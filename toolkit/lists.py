"""Name the first few of many things. The command line reads this, so it imports little."""

from collections.abc import Sequence


def first_few(names: Sequence[str], most: int, separator: str = ", ") -> str:
    rest = [f"and {len(names) - most:,} more"] if len(names) > most else []
    return separator.join([*names[:most], *rest])
