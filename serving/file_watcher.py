"""Notice that files have changed."""

from pathlib import Path


class Watched:
    """Links are followed, since Kubernetes replaces a mounted file by moving one.

    Make it before the files are first read, or a change in between would be missed.
    """

    def __init__(self, *paths: Path) -> None:
        self._paths = paths
        self._stamps = self._look()

    def has_changed(self) -> bool:
        """Since the last time that this was asked."""
        before, self._stamps = self._stamps, self._look()
        return before != self._stamps

    def _look(self) -> list[tuple[int, ...] | None]:
        return [_stamp(path) for path in self._paths]


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
