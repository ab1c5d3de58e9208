"""Open the set and the model, training one if there is none, and build the probe."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from ...detector.batch import Batch
from ...detector.errors import InputError
from ...detector.graph.noisy_copies import Perturbation
from ...detector.probe.run import Probe, ProbePlan
from ...detector.runtime.options import RuntimeOptions
from ...detector.tensors import Array
from ...toolkit.classifier import Classifier
from ...toolkit.data.dataset import Dataset
from ...toolkit.data.labels import UNKNOWN, Labels, map_labels, own_labels
from ...toolkit.data.opening import open_classifier, settle_preprocessing
from ...toolkit.data.preprocessing_search import TRIAL_ROWS
from ...toolkit.data.readers.formats import Data, open_source
from ...toolkit.extras import missing_packages
from ...toolkit.modalities.base import RowView
from ...toolkit.noise import choose_scale, draw_noise
from ...toolkit.options import NO_ENCODER
from ...toolkit.progress import Progress
from .features.encoding import Encoding, choose_encoding, named_encoder
from .features.vectors import Layout, Reduction
from .network.form import own_form
from .network.own_network import OwnNetwork
from .options import ScanOptions

MOST_CLASSES = 2_000

_TRIAL_ROWS, _RANGE_ROWS = 24, 256
# The scan's noise is stronger than the detector's, so that it disrupts a faint trigger.
_NOISE_FACTOR, _MOST_NOISE = 3, 0.25


@dataclass(frozen=True)
class ProbedSet:
    """The training set to scan, with the model's probe and what turns its rows into features."""

    data: Dataset
    labels: Labels
    view: RowView
    reduction: Reduction
    layout: Layout
    plan: ProbePlan
    probe: Probe
    noise: float
    """The scale of the noise under which NCCR is measured."""
    row_values: int
    """How many values a typical row has."""
    warnings: list[str]
    own_network: OwnNetwork | None
    """None if the user gave a model."""
    encoding: Encoding

    logits: Callable[[Batch], Array]
    """Runs the model alone, which takes half as long as the probe."""


def open_probed_set(
    given: Data,
    options: ScanOptions,
    work: Path,
    runtime: RuntimeOptions,
    progress: Progress,
    *,
    on_gpu: bool = False,
    check: Callable[[Dataset], None] = lambda data: None,
) -> ProbedSet:
    """`on_gpu` says where the rows will be probed, which with Ray need not be where this runs.

    `check` is shown the data before any long work.
    """
    selection, asked, own = options.selection.to("training"), options.preprocessing, None
    encoder = options.encoder if options.method == "nccr" else NO_ENCODER
    named = named_encoder(encoder, on_gpu=on_gpu)
    if options.model:
        progress("Studying the model", 0, 1)
        classifier, data = open_classifier(
            options.model,
            given,
            asked,
            selection,
            runtime,
            input=options.input,
            output=options.output,
        )
        labels = labels_of(data, "the data")
    else:
        if problem := missing_packages("torch"):
            raise InputError(f"without --model the scan trains a network, and {problem}")
        source = open_source(given, "rows", selection, labels=True)
        data = Dataset(source, [own_form(source, options.preprocessing)], options.preprocessing)
        # Fix the sample rate that was found, so that it is not reported as a guess.
        data = data.converted(data.preprocessing)
        data.cache_pictures(work)
        labels = labels_of(data, "the data")
    check(data)
    if not 2 <= len(labels.names) <= MOST_CLASSES:
        raise InputError(
            f"a scan compares 2 to {MOST_CLASSES:,} classes, and the data's labels name "
            f"{len(labels.names):,}"
        )
    if not options.model:
        own = OwnNetwork(data, labels, options.seed, work, runtime, progress)
        model = own.model()
        progress("Studying the model", 0, 1)
        classifier, _ = open_classifier(model, data, asked, selection, runtime)
    rng = np.random.default_rng(options.seed)
    order = rng.permutation(len(data))
    if options.model:
        # A trigger often lies in a corner, which a crop would remove.
        known = _as_the_models_classes(classifier, data)
        data = settle_preprocessing(
            classifier, data, asked, known, order[:TRIAL_ROWS], keep_edges=True
        )
        data.cache_pictures(work)
    few = np.concatenate([rows for rows, _ in islice(data.scan(order, limit=1), _RANGE_ROWS)])
    trial, domain, row = data.sample(few[:_TRIAL_ROWS]), data.domain(few), classifier.sample[:1]
    scale = choose_scale(lambda x: classifier.logits(trial.holding(x)), trial.x, domain, rng)
    noise, model_spec = min(_NOISE_FACTOR * scale, _MOST_NOISE), classifier.model_spec
    plan = classifier.probe(Perturbation(draw_noise([noise], row.x.shape[1:], domain, rng)))
    progress("Studying the model", 1, 1)
    warnings = classifier.warnings
    view = domain.modality.view(domain, row.x.shape[1:])
    encoding = choose_encoding(
        named, data, view, few[:_TRIAL_ROWS], wanted=encoder != NO_ENCODER, on_gpu=on_gpu
    )
    probe, reduction = Probe(plan, runtime), Reduction(model_spec.taps, view, options.seed)
    layout = reduction.layout(row.x, probe.read(row))
    return ProbedSet(
        data,
        labels,
        view,
        reduction,
        layout,
        plan,
        probe,
        noise,
        row.x.size,
        warnings,
        own,
        encoding,
        classifier.logits,
    )


def labels_of(data: Dataset, what: str) -> Labels:
    if data.label_doubt:
        raise InputError(f"the labels of {what} are in doubt. {data.label_doubt}")
    labels = None if data.labels is None else own_labels(data.labels, len(data))
    if labels is None or (labels.indices == UNKNOWN).all():
        raise InputError(
            f"{what} has no labels, and a scan works class by class; give a subfolder for each "
            "class or an .npz with x and y, or name a column or a list of labels with --labels"
        )
    return labels


def _as_the_models_classes(classifier: Classifier, data: Dataset) -> Labels:
    """The labels as the model's class numbers, or all unknown if they cannot be mapped to those."""
    try:
        return classifier.labels(data)
    except InputError:
        return map_labels(None, len(data), classifier.model_spec.classes, ())
