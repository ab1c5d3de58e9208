"""The first half of `fit`: open the model and the data, deal the rows, and build the probe."""

from dataclasses import dataclass, replace
from itertools import islice
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...detector.batch import Batch
from ...detector.calibration import Calibration
from ...detector.graph.load import Model, load_model
from ...detector.graph.noisy_copies import Perturbation
from ...detector.heads.range import RangeGate
from ...detector.probe.build import build_probe
from ...detector.probe.model_spec import analyse_model, model_warnings, trace
from ...detector.probe.run import Probe, ProbePlan
from ...detector.runtime.session import RuntimeOptions
from ...detector.tensors import Array
from ...toolkit.data.dataset import Dataset
from ...toolkit.data.domain import Domain
from ...toolkit.data.labels import Labels
from ...toolkit.data.opening import label_for_model, open_for_model
from ...toolkit.data.preprocessing_search import (
    LEAST_TRIAL_ROWS,
    TRIAL_ROWS,
    USUAL_LEVELS,
    choose_preprocessing,
    is_guessing_levels,
)
from ...toolkit.data.readers.formats import Data
from ...toolkit.data.shortest_clip import fewest_values
from ...toolkit.progress import Progress
from .budget import CLEAN_ROWS, PREPROCESSING, TRIALS, Budget, seconds_of
from .clean_heads import fit_gate
from .mistakes import (
    refuse_mixed_scales,
    refuse_raw_pixels,
    refuse_unapplied_options,
)
from .noise import choose_scale, draw_noise
from .options import FitOptions
from .picture_filter import NOISE_SHARE, fit_filter
from .split import Split, fewest_rows, most_rows, split_rows
from .survey import Survey, survey

if TYPE_CHECKING:
    from ...toolkit.attacks.base import Victim

_VERIFIED_ROWS, _TRIAL_ROWS, _LEAST_TRIAL_ROWS = 8, 64, 12


@dataclass(frozen=True)
class Prepared:
    model: Model
    data: Dataset
    labels: Labels
    known_classes: list[str]
    """The class names in the files that came with the model."""
    split: Split
    digests: Split
    domain: Domain
    gate: RangeGate
    scales: list[float]
    perturbation: Perturbation
    plan: ProbePlan
    trial: Batch
    """A few training rows."""
    warnings: list[str]

    @property
    def sample(self) -> Batch:
        return self.trial[:_VERIFIED_ROWS]


def prepare(
    source: Path | Model,
    given: Data,
    settings: FitOptions,
    runtime: RuntimeOptions,
    budget: Budget,
    rng: np.random.Generator,
    progress: Progress,
) -> Prepared:
    model = source if isinstance(source, Model) else load_model(source, guarded=settings.input)
    trace(model, settings.output)  # A model that cannot be guarded is refused whatever the data.
    path = None if isinstance(source, Model) else source
    data = open_for_model(
        given, model, path, settings.preprocessing, settings.selection.to("held out")
    )
    # The longest of a few, since a clip may be too short for the model.
    first, row = max(islice(data.scan(limit=1), _VERIFIED_ROWS), key=lambda found: found[1].x.size)
    progress("Studying the model", 0, 1)
    model_spec = analyse_model(model, row, output=settings.output)
    labels, known = label_for_model(data, model, path, model_spec.classes, settings.classes)

    # A probe without noise is the simplest way to the logits, and costs what the real one will.
    still = Perturbation(np.zeros_like(row.x))
    quiet = Probe(build_probe(model, model_spec, still, row, runtime), runtime)
    if data.is_sound:
        data.fewest_values = fewest_values(quiet, model_spec.inputs, row)
    reading, probing = (
        min(seconds_of(work) for _ in range(3))
        for work in (lambda: data.sample(first), lambda: quiet.read(row))
    )
    budget.row_seconds = reading + probing * max(len(settings.noise), 1) * settings.copies

    def logits_of(batch: Batch) -> Array:
        return quiet.read(batch).logits

    order = rng.permutation(len(data))
    if path:
        # Scales that are nearly as good take many rows to tell apart.
        more = 3 if is_guessing_levels(data, settings.preprocessing) else 1
        count = more * budget.rows(PREPROCESSING, least=LEAST_TRIAL_ROWS, most=TRIAL_ROWS, runs=4)
        # The rows that come last are not dealt to calibration or held out, unless all are few.
        data = choose_preprocessing(data, settings.preprocessing, labels, order[-count:], logits_of)
    progress("Studying the model", 1, 1)

    fpr = settings.fpr
    most = budget.rows(CLEAN_ROWS, least=fewest_rows(fpr), most=most_rows(fpr))
    found = survey(data, most, order, progress)
    places = split_rows(len(found.rows), fpr, problem=data.skipped_text())
    split = places.of(found.rows)
    refuse_mixed_scales(data, found)
    refuse_unapplied_options(data, found, model_spec.input.dtype)
    gate = _gate(found, places, fpr)
    domain = Domain.of((b.x for b in data.batches(split.training)), sound=data.is_sound)

    progress("Building the probe", 0, 1)
    count = budget.rows(TRIALS, least=_LEAST_TRIAL_ROWS, most=_TRIAL_ROWS, runs=len(USUAL_LEVELS))
    few = split.training[:count]
    refuse_raw_pixels(data, few, labels, logits_of)
    warnings = [*model_warnings(model, model_spec), *labels.notes]
    if len(found.rows) == most < min(len(data), most_rows(fpr)):
        warnings.append(
            f"The budget allowed for {most:,} of the {len(data):,} rows; raise --budget."
        )

    trial = data.sample(few)
    scales = list(settings.noise) or [
        choose_scale(lambda x: logits_of(trial.holding(x)), trial.x, domain, rng)
    ]
    scales *= settings.copies
    perturbation = Perturbation(draw_noise(scales, found.row_shape, domain, rng))
    plan = build_probe(model, model_spec, perturbation, trial[:_VERIFIED_ROWS], runtime)
    progress("Building the probe", 1, 1)
    digests = places.of(found.digests)
    return Prepared(
        model,
        data,
        labels,
        known,
        split,
        digests,
        domain,
        gate,
        scales,
        perturbation,
        plan,
        trial,
        warnings,
    )


def with_filter(
    ready: Prepared,
    victim: "Victim",
    probe: Probe,
    runtime: RuntimeOptions,
    rng: np.random.Generator,
    progress: Progress,
) -> Prepared:
    """For pictures, rebuild the probe with a filter in place of most of the noise."""
    model_spec, trial = ready.plan.model_spec, ready.trial
    if ready.domain.picture_axis is None or model_spec.input.axis != 0:
        return ready

    def logits_of(x: Array) -> Array:
        return probe.read(trial.holding(x)).logits

    progress("Fitting the filter", 0, 1)
    gradients = victim.gradients(trial.x, trial.others)
    if filter := fit_filter(trial.x, gradients, logits_of, ready.domain, max(ready.scales), rng):
        perturbation = Perturbation(NOISE_SHARE * ready.perturbation.noise, filter)
        plan = build_probe(ready.model, model_spec, perturbation, ready.sample, runtime)
        scales = [NOISE_SHARE * scale for scale in ready.scales]
        ready = replace(ready, scales=scales, perturbation=perturbation, plan=plan)
    progress("Fitting the filter", 1, 1)
    return ready


def _gate(found: Survey, places: Split, fpr: float) -> RangeGate:
    gate = fit_gate(found.lowest[places.training], found.highest[places.training])
    # Rows of mixed scales would fail calibration. Say so before the long work.
    out = gate.trips(found.lowest[places.calibration], found.highest[places.calibration])
    Calibration.of([inf if tripped else 0 for tripped in out], fpr)
    return gate
