"""Open DATA for a model file, with what the model's own files say of it."""

from collections.abc import Sequence
from pathlib import Path

from ...detector.detector import Detector, bundle_of, probe_of
from ...detector.errors import InputError
from ...detector.graph.inputs import read_inputs
from ...detector.graph.load import Model
from ...detector.preprocessing.preprocessing import Preprocessing
from .dataset import Dataset, open_dataset
from .labels import Labels, map_labels
from .model_files import listed_classes, with_preprocessor
from .readers.formats import Data
from .shortest_clip import fewest_values
from .splits import EVERY_ROW, Selection


def open_for_model(
    given: Data, model: Model, path: Path | None, asked: Preprocessing, selection: Selection
) -> Dataset:
    """`path` is the model's file, unless the model came out of a bundle."""
    inputs = read_inputs(model.proto)[0]
    preprocessing, notes = with_preprocessor(asked, path, model, inputs[0]) if path else (asked, [])
    data = open_dataset(given, inputs, preprocessing, selection, labels=True)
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


def open_for_bundle(
    detector: Detector, data: Data, selection: Selection = EVERY_ROW, *, labels: bool = False
) -> Dataset:
    """DATA, converted as the bundle says."""
    bundle = bundle_of(detector)
    spec, gate = bundle.probe.model_spec.input, bundle.scorer.gate
    dataset = open_dataset(
        data,
        bundle.probe.model_spec.inputs,
        Preprocessing.from_json(bundle.preprocessing),
        selection,
        labels=labels,
    )
    to_unit = dataset.is_pixels and "float" in spec.dtype and not dataset.preprocessing.sets_levels
    if to_unit and (gate.fitted_low < -0.25 or gate.fitted_high > 1.25):
        raise InputError(
            f"the bundle was fitted on values from {gate.fitted_low:.4g} to "
            f"{gate.fitted_high:.4g}, and does not know how pixels become those; give "
            f"{spec.dtype} arrays, or fit again with --scale, --mean and --std"
        )
    if dataset.is_sound:
        inputs = bundle.probe.model_spec.inputs
        dataset.fewest_values = fewest_values(probe_of(detector), inputs, bundle.self_test.rows[:1])
    return dataset
