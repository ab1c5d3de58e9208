"""Options that several offline commands share."""

from pathlib import Path
from typing import Any

from ..detector.options import NAME, Rule, option

NO_ENCODER = "none"
DATA_FORMS = (
    "a folder, zip or tar of images or sound, a CSV list of such files, a CSV table, Parquet or "
    "Arrow files, or an .npz, .npy, IDX or CIFAR file"
)


def _class_names(given: Any) -> Any:
    from .data.class_names import read_class_names

    return read_class_names(given) if isinstance(given, str) else given


def classes_option(more: str = "") -> Any:
    rule = Rule("a list of names", tuple[Any, ...], "NAMES|FILE").after(_class_names)
    about = (
        "Class names in the model's order: cat,dog, a file with one on each line, or a config.json."
    )
    return option((), rule, about + more)


def _as_text(given: Any) -> Any:
    return str(given) if isinstance(given, Path) else given


def encoder_option(role: str, default_for: str) -> Any:
    rule = Rule("a name or a path", str, "NAME|FILE|none").after(_as_text)
    about = f"dinov2-small, an ONNX file, or none. [default: dinov2-small for {default_for}]"
    return option(None, rule, f"{role}: {about}")


def input_option() -> Any:
    return option(None, NAME, "The input to guard, if the model has several.")


def output_option() -> Any:
    return option(None, NAME, "The output with the class scores, if the model has several.")
