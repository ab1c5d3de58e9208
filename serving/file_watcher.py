"""Notice that files have changed."""

from pathlib import Path


class FileWatcher:
    """Polls some files. It follows links, since Kubernetes replaces a mounted file by moving one.

    Make it before the files are first read, or a change in between would be missed.
    """

    def __init__(self, *paths: Path) -> None:
        self._stamps = {path: _stamp(path) for path in paths}

    def has_changed(self) -> bool:
        """Whether any file has changed since the last time that this was asked."""
        before, self._stamps = self._stamps, {path: _stamp(path) for path in self._stamps}
        return before != self._stamps


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
