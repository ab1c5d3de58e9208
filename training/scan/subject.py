"""Open the set and the model, training one if there is none, and build the probe."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from ...detector.batch import Batch
from ...detector.errors import InputError
from ...detector.graph.load import Model, load_model
from ...detector.graph.noisy_copies import Perturbation
from ...detector.probe.build import build_probe
from ...detector.probe.model_spec import analyse_model, model_warnings, trace
from ...detector.probe.run import Probe, ProbePlan
from ...detector.runtime.session import RuntimeOptions
from ...detector.tensors import Array
from ...toolkit.data.dataset import Dataset
from ...toolkit.data.domain import Domain
from ...toolkit.data.labels import UNKNOWN, Labels, map_labels, own_labels
from ...toolkit.data.opening import label_for_model, open_for_model
from ...toolkit.data.preprocessing_search import TRIAL_ROWS, choose_preprocessing
from ...toolkit.data.readers.formats import Data, open_source
from ...toolkit.data.shortest_clip import fewest_values
from ...toolkit.progress import Progress
from ..fitting.gradients import missing_packages
from ..fitting.noise import choose_scale, draw_noise
from .features.vectors import Layout, Reduction
from .media import Clips, Medium, Pictures, medium_of
from .network.form import own_form
from .network.own_network import OwnNetwork
from .options import ScanOptions

MOST_CLASSES = 2_000

_TRIAL_ROWS, _VERIFIED_ROWS, _RANGE_ROWS = 24, 8, 256
# The detector's noise is a nudge. This is meant to drown a faint trigger.
_LOUDER, _LOUDEST = 3, 0.25


@dataclass(frozen=True)
class Subject:
    data: Dataset
    labels: Labels
    medium: Medium
    reduction: Reduction
    layout: Layout
    plan: ProbePlan
    probe: Probe
    noise: float
    row_values: int
    """Of a typical row."""
    warnings: list[str]
    own_network: OwnNetwork | None
    """None if the user gave a model."""

    @property
    def is_sound(self) -> bool:
        return isinstance(self.medium, Clips)

    @property
    def is_table(self) -> bool:
        return isinstance(self.medium, Pictures) and self.medium.is_table

    def logits(self, batch: Batch) -> Array:
        return self.probe.read(batch).logits


def open_subject(
    given: Data, settings: ScanOptions, work: Path, runtime: RuntimeOptions, progress: Progress
) -> Subject:
    selection, own = settings.selection.to("training"), None
    if settings.model:
        model = load_model(settings.model, guarded=settings.input)
        trace(model, settings.output)
        data = open_for_model(given, model, settings.model, settings.preprocessing, selection)
        labels = labels_of(data, "the data")
    else:
        if problem := missing_packages("torch"):
            raise InputError(f"without --model the scan trains a network, and {problem}")
        source = open_source(given, ["rows"], selection, labels=True)
        data = Dataset(source, [own_form(source, settings.preprocessing)], settings.preprocessing)
        data = data.converted(data.preprocessing)  # The sample rate is then a choice, and no guess.
        labels = labels_of(data, "the data")
    if not 2 <= len(labels.names) <= MOST_CLASSES:
        raise InputError(
            f"a scan compares 2 to {MOST_CLASSES:,} classes, and the data's labels name "
            f"{len(labels.names):,}"
        )
    if not settings.model:
        own = OwnNetwork(data, labels, settings.seed, work, runtime, progress)
        model = own.model()

    progress("Studying the model", 0, 1)
    rng = np.random.default_rng(settings.seed)
    order = rng.permutation(len(data))
    # The longest of a few, since a clip may be too short for the model.
    firsts = islice(data.scan(order, limit=1), _VERIFIED_ROWS)
    row = max((batch for _, batch in firsts), key=lambda batch: batch.x.size)
    model_spec = analyse_model(model, row, output=settings.output)
    quiet = Probe(
        build_probe(model, model_spec, Perturbation(np.zeros_like(row.x)), row, runtime), runtime
    )
    if data.is_sound:
        data.fewest_values = fewest_values(quiet, model_spec.inputs, row)
    if settings.model:
        data = choose_preprocessing(
            data,
            settings.preprocessing,
            _as_the_models_classes(data, model, settings.model, model_spec.classes),
            order[:TRIAL_ROWS],
            lambda batch: quiet.read(batch).logits,
            keep_edges=True,  # A trigger often lies in a corner.
        )
    few = np.concatenate([rows for rows, _ in islice(data.scan(order, limit=1), _RANGE_ROWS)])
    trial = data.sample(few[:_TRIAL_ROWS])
    # Floats of one long axis that go below zero are taken for a waveform.
    sound = data.is_sound or (trial.x[0].squeeze().ndim == 1 and _like_sound(trial.x))
    domain = Domain.of((batch.x for batch in data.batches(few)), sound=sound)
    gentle = choose_scale(lambda x: quiet.read(trial.holding(x)).logits, trial.x, domain, rng)
    noise = min(_LOUDER * gentle, _LOUDEST)
    perturbation = Perturbation(draw_noise([noise], row.x.shape[1:], domain, rng))
    plan = build_probe(model, model_spec, perturbation, trial[:_VERIFIED_ROWS], runtime)
    progress("Studying the model", 1, 1)
    warnings = model_warnings(model, model_spec)
    medium = medium_of(domain, model_spec.input, row.x.shape[1:])
    probe, reduction = Probe(plan, runtime), Reduction(model_spec.taps, medium, settings.seed)
    layout = reduction.layout(row.x, probe.read(row))
    return Subject(
        data, labels, medium, reduction, layout, plan, probe, noise, row.x.size, warnings, own
    )


def labels_of(data: Dataset, what: str) -> Labels:
    if data.label_doubt:
        raise InputError(f"{what} can be read in two ways. {data.label_doubt}")
    labels = None if data.labels is None else own_labels(data.labels, len(data))
    if labels is None or (labels.indices == UNKNOWN).all():
        raise InputError(
            f"{what} has no labels, and a scan works class by class; give an .npz with x and y, "
            "a subfolder for each class, or a CSV of paths and labels"
        )
    return labels


def _as_the_models_classes(data: Dataset, model: Model, path: Path, classes: int) -> Labels:
    """A scan can do without such a mapping, so labels that have none count as missing."""
    try:
        return label_for_model(data, model, path, classes, ())[0]
    except InputError:
        return map_labels(None, len(data), classes, ())


def _like_sound(x: Array) -> bool:
    return x[0].size >= 1000 and bool(np.abs(x.mean()) < 0.1 * x.std())
