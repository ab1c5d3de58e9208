"""Read a text file that a user supplies: a list, a table, class names or a model's config."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ...detector.errors import InputError

MAX_TEXT_BYTES = 256 * 2**20
MAX_LINE_LENGTH = 2**20


def read_text(path: Path) -> str:
    """The file must be UTF-8, with or without a byte order mark. Line ends become \\n."""
    if (size := path.stat().st_size) > MAX_TEXT_BYTES:
        raise InputError(
            f"{path} holds {size // 2**20} MiB, and the limit is {MAX_TEXT_BYTES // 2**20} MiB"
        )
    return "".join(text_lines(path.open("rb"), path, MAX_TEXT_BYTES))


def text_lines(file: IO[bytes], name: object, longest: int = MAX_LINE_LENGTH) -> Iterator[str]:
    """The lines of such a file, one at a time. It is closed after the last."""
    not_utf8 = InputError(
        f"{name} is not UTF-8 text; save it again with the encoding UTF-8 (in Excel, as CSV UTF-8)"
    )
    try:
        with io.TextIOWrapper(file, "utf-8-sig") as text:
            while line := text.readline(longest + 1):
                # UTF-16 without a byte order mark can pass for UTF-8 that is full of these.
                if "\0" in line:
                    raise not_utf8
                if len(line) > longest:
                    raise InputError(f"{name} has a line of over {longest:,} characters")
                yield line
    except UnicodeDecodeError as error:
        raise not_utf8 from error
