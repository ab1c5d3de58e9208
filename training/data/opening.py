"""Open DATA for a model file, with what the model's own files say of it."""

from collections.abc import Sequence
from pathlib import Path

from ...detector.graph.inputs import read_inputs
from ...detector.graph.load import Model
from .conversion import Conversion
from .dataset import Dataset, open_dataset
from .formats import Data
from .labels import Labels, map_labels
from .model_files import listed_classes, with_preprocessor
from .splits import Selection


def open_for_model(
    given: Data, model: Model, path: Path | None, asked: Conversion, selection: Selection
) -> Dataset:
    """`path` is the model's file, unless the model came out of a bundle."""
    inputs = read_inputs(model.proto)[0]
    conversion, notes = with_preprocessor(asked, path, model, inputs[0]) if path else (asked, [])
    data = open_dataset(given, inputs, conversion, selection, labels=True)
    data.notes += notes
    return data


def label_for_model(
    data: Dataset, model: Model, path: Path | None, classes: int, asked: Sequence[str]
) -> tuple[Labels, list[str]]:
    """The labels as the model's classes, and the names that came with the model, if any did."""
    known = listed_classes(path, model) if path else []
    # A config.json that outlived a change of the last layer names other classes.
    known = known if len(known) == classes else []
    return map_labels(data.labels, len(data), classes, asked or model.class_names, known), known
