"""Read the value of `--classes`."""

import json
from pathlib import Path

from ...detector.errors import InputError
from .manifest import read_text


def read_class_names(given: str) -> list[str]:
    """Names with commas between, or a file with one on each line, or with a JSON list of them."""
    if not given:
        return []
    path = Path(given)
    try:
        text = read_text(path).strip()
    except OSError as error:
        if "," in given:
            return [name.strip() for name in given.split(",")]
        raise InputError(
            f"--classes takes names with commas between, or a file; cannot read {path}: "
            f"{error.strerror}"
        ) from error
    if path.suffix.lower() != ".json":
        names = [line.strip() for line in text.splitlines() if line.strip()]
        names = [name.strip() for name in names[0].split(",")] if len(names) == 1 else names
    else:
        try:
            names = json.loads(text)
        except ValueError as error:
            raise InputError(f"{path} is not JSON ({error})") from error
    if not (isinstance(names, list) and names):
        raise InputError(
            f"{path} holds no list of class names; put one on each line of a .txt file"
        )
    return [str(name) for name in names]
