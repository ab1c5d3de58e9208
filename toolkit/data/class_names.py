"""Read the value of `--classes`."""

from pathlib import Path

import yaml

from ...detector.errors import InputError
from .model_files import names_in, read_json
from .text_files import read_text


def read_class_names(given: str) -> list[str]:
    """Names with commas between, a file with one on each line, or a JSON or YAML file of them."""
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
    if path.suffix.lower() == ".json":
        names = names_in(read_json(path))
    elif path.suffix.lower() in (".yaml", ".yml"):
        try:  # This loader leaves every value as text, so a class may be called "no".
            names = names_in(yaml.load(text, yaml.BaseLoader))
        except yaml.YAMLError as error:
            raise InputError(f"{path} is not YAML ({error})") from error
    else:
        names = [line.strip() for line in text.splitlines() if line.strip()]
        names = [name.strip() for name in names[0].split(",")] if len(names) == 1 else names
    if not names:
        raise InputError(
            f"{path} holds no list of class names; put one on each line of a .txt file"
        )
    return names
