"""Read a text file that a user supplies: a list of files, class names or a model's config."""

from pathlib import Path

from ...detector.errors import InputError

MAX_TEXT_BYTES = 256 * 2**20


def read_text(path: Path) -> str:
    """The file must be UTF-8, with or without a byte order mark. Line ends become \\n."""
    if (size := path.stat().st_size) > MAX_TEXT_BYTES:
        raise InputError(
            f"{path} holds {size // 2**20} MiB, and the limit is {MAX_TEXT_BYTES // 2**20} MiB"
        )
    not_utf8 = InputError(f"{path} is not UTF-8 text; save it again with the encoding UTF-8")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise not_utf8 from error
    if "\0" in text:  # UTF-16 without a byte order mark can pass for UTF-8 that is full of these.
        raise not_utf8
    return text
