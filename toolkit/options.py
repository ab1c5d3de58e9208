"""Options that several offline commands share."""

from typing import Any

from ..detector.options import NAME, Rule, option

DATA_FORMS = (
    "an .npz, .npy, IDX or CIFAR file, a folder or zip of images or sound, or a CSV of paths"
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


def input_option() -> Any:
    return option(None, NAME, "The input to guard, if the model has several.")


def output_option() -> Any:
    return option(None, NAME, "The output with the class scores, if the model has several.")
