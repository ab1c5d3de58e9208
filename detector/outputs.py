"""Check an output's path: it may replace an earlier output of its own kind, and never an input."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .errors import InputError
from .files import require_writable

_START_BYTES = 4096


@dataclass(frozen=True)
class OutputKind:
    """A kind of file that nccr writes, and how to recognise one."""

    name: str
    """For messages, such as "a bundle"."""
    recognises: Callable[[Path], bool]

    @staticmethod
    def starting(name: str, pattern: bytes) -> "OutputKind":
        """A kind whose first bytes match this regular expression."""

        def recognises(path: Path) -> bool:
            with path.open("rb") as file:
                return re.match(pattern, file.read(_START_BYTES), re.DOTALL) is not None

        return OutputKind(name, recognises)


def require_target(target: Path, kind: OutputKind, *inputs: object) -> None:
    """Refuse a target that cannot be written, is one of `inputs`, or is another kind of file."""
    if str(target) == "-":
        raise InputError("-o takes a file name; nccr does not write files to stdout")
    require_writable(target)
    if not target.exists():
        return
    if any(path.exists() and target.samefile(path) for path in paths_among(*inputs)):
        raise InputError(f"writing {target} would overwrite an input; choose another name")
    try:
        replaceable = not target.stat().st_size or kind.recognises(target)
    except OSError as error:
        raise InputError(f"cannot read {target} to see what it is: {error.strerror}") from error
    if not replaceable:
        raise InputError(
            f"{target} is not {kind.name}, so nccr will not overwrite it; "
            "write somewhere else, or remove it first"
        )


def require_folder(folder: Path, files: Mapping[str, OutputKind], *inputs: object) -> None:
    """Refuse a folder that cannot take these files. It need not exist yet."""
    if folder.is_dir():
        for name, kind in files.items():
            require_target(folder / name, kind, *inputs)
    elif str(folder) == "-" or folder.exists():
        *names, last = files
        wanted = f"{', '.join(names)} and {last}"
        raise InputError(f"-o takes a folder for {wanted}, and {folder} is not a folder")
    else:
        require_writable(folder)


def paths_among(*inputs: object) -> list[Path]:
    """The inputs that are paths. The others are in memory, where no output can harm them."""
    return [Path(given) for given in inputs if isinstance(given, str | os.PathLike)]


def within(inner: Path, outer: Path) -> bool:
    """Whether `inner` is `outer` or lies inside it, allowing for symbolic and hard links."""
    inner, outer = Path(os.path.realpath(inner)), Path(os.path.realpath(outer))
    with suppress(OSError):
        if inner.samefile(outer):
            return True
    return inner.is_relative_to(outer)
