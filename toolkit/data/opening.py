"""Open a model and its data together, since each says how to read the other."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from ...detector.batch import Batch
from ...detector.detector import Detector, bundle_of, probe_of
from ...detector.graph.inputs import read_inputs
from ...detector.graph.load import Model, load_model
from ...detector.preprocessing.decoding import require_known_levels
from ...detector.preprocessing.options import Preprocessing
from ...detector.probe.model_spec import trace
from ...detector.runtime.options import RuntimeOptions
from ...detector.tensors import Array
from ..classifier import Classifier
from .categories import unknown_categories
from .dataset import Dataset, open_dataset
from .labels import Labels
from .model_files import with_preprocessor
from .preprocessing_search import choose_preprocessing
from .readers.formats import Data
from .splits import EVERY_ROW, Selection

SAMPLE_ROWS = 8


def open_classifier(
    source: Path | Model,
    given: Data | Dataset,
    asked: Preprocessing,
    selection: Selection,
    runtime: RuntimeOptions,
    *,
    input: str | None = None,
    output: str | None = None,
    every_layer: bool = False,
) -> tuple[Classifier, Dataset]:
    """Files beside a model's own fill in the preprocessing that was not `asked` for."""
    path = source if isinstance(source, Path) else None
    model = load_model(source, guarded=input) if isinstance(source, Path) else source
    trace(model, output)  # A model that cannot be guarded is refused whatever the data.
    if isinstance(given, Dataset):
        data = given
    else:
        inputs = read_inputs(model.proto)[0]
        filled, notes = with_preprocessor(asked, path, model, inputs[0]) if path else (asked, [])
        data = open_dataset(given, inputs, filled, selection, labels=True)
        data.notes += notes
        data.cautions += unknown_categories(model.proto.graph, data)
    found = Classifier.analyse(
        model, _sample(data), runtime, output=output, every_layer=every_layer
    )
    classifier = replace(found, preprocessing=data.preprocessing, path=path)
    data.fewest_values = classifier.fewest_values if data.modality else 0
    return classifier, data


def settle_preprocessing(
    classifier: Classifier,
    data: Dataset,
    asked: Preprocessing,
    labels: Labels,
    rows: Array,
    *,
    keep_edges: bool = False,
) -> Dataset:
    """Choose what is still open by the model's answers on `rows`, and give the classifier that."""
    data = choose_preprocessing(data, asked, labels, rows, classifier.logits, keep_edges=keep_edges)
    classifier.preprocessing, classifier.sample = data.preprocessing, _sample(data)
    return data


def open_for_bundle(
    detector: Detector, data: Data, selection: Selection = EVERY_ROW, *, labels: bool = False
) -> Dataset:
    """Data as a bundle's model takes it."""
    bundle = bundle_of(detector)
    dataset = Classifier.of_bundle(bundle, probe_of(detector).runtime).open(
        data, selection, labels=labels
    )
    if dataset.is_pixels:
        require_known_levels(bundle)
    return dataset


def _sample(data: Dataset) -> Batch:
    """The first few rows. The longest leads and sets the length, since a clip may be too short."""
    firsts = sorted(islice(data.scan(limit=1), SAMPLE_ROWS), key=lambda found: -found[1].x.size)
    return data.sample(np.concatenate([rows for rows, _ in firsts]))
