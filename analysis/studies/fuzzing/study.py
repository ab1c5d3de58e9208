"""`nccr study fuzz`."""

import io
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from math import inf
from pathlib import Path

import numpy as np

from ....detector.errors import InputError
from ....detector.tensors import Array
from ....toolkit.data.readers.formats import Data
from ..common.attacks import is_right, radius_for
from ..common.cache import Step
from ..common.classifier import Classifier, open_classifier
from ..common.context import StudyContext
from ..common.gradients import Differentiable
from ..common.ranges import describe_epsilon
from ..common.result import Measures, Record, StudyResult, leaders, tidy
from ..common.rows import LabelledSample
from ..coverage.options import CoverageOptions
from ..coverage.profile import TrainingProfile, training_profile
from ..coverage.tracker import CoverageTracker
from .generate import CannotRunError, run_campaign
from .options import TITLES, UNBOUNDED, FuzzOptions
from .page import SEEDS, sections

_POINTS = 20


def study_fuzz(
    model: Path, data: Data, train: Data, settings: FuzzOptions, context: StudyContext
) -> StudyResult:
    classifier, rows = open_classifier(model, data, context)
    training, sample = classifier.rows_of(train, "training"), classifier.sample(rows, settings.rows)
    seeds = sample[is_right(classifier, sample.x, sample.y)]
    if not len(seeds):
        raise InputError(
            f"{classifier.name} is wrong on all {len(sample):,} rows, so there is nothing to "
            "break; check the labels, and --scale, --mean and --std"
        )
    differentiable = Differentiable(classifier, seeds.domain)
    epsilon = radius_for(classifier, sample, settings.epsilon, context)
    reference = training_profile(classifier, training, context)
    base = _coverage(_seeded_tracker(classifier, reference, seeds))
    tables: dict[str, list[Record]] = {"faults": [], "coverage": [], "growth": []}
    tables["coverage"] += [r | {"gain": None} for r in tidy(base, method=SEEDS)]
    found, files = {}, {}
    for method in settings.methods:
        key = [classifier, reference, seeds, epsilon, settings.passes, context.seed]
        make = partial(_fuzz, method, differentiable, reference, seeds, epsilon, settings, context)
        try:
            found[TITLES[method]] = step = context.cache.step(method, key, make)
        except CannotRunError as error:
            if len(settings.methods) == 1:
                raise
            context.warn(f"{error}.")
            continue
        _add_records(tables, TITLES[method], step, base, settings.passes)
        archive = partial(_archive, step["x"], seeds[step["owners"]])
        files[f"faults-{method}.npz"] = context.cache.file(f"{method}-faults", key, ".npz", archive)
    summary = (
        f"From {len(seeds):,} seeds that {classifier.name} gets right, with {settings.passes:,} "
        f"passes for each and a radius of {describe_epsilon(epsilon, seeds.domain)}: "
        f"{_finding(found)}"
    )
    used = {
        "model": str(model),
        **asdict(settings),
        "epsilon": epsilon,
        "rows": len(sample),
        "seed": context.seed,
    }
    parts = sections(tables, found, seeds, classifier)
    return StudyResult("fuzz", summary, used, tables, parts, context.warnings, files)


def _finding(found: Mapping[str, Step]) -> str:
    faults = {title: step["measures"]["faults"] for title, step in found.items()}
    within = {title: count for title, count in faults.items() if title not in UNBOUNDED}
    parts = [f"{t} found {faults[t]:,}, without keeping to it" for t in UNBOUNDED if t in faults]
    if most := max(within.values(), default=0):
        parts.insert(0, f"{leaders(within)} found the most faults within the radius, {most:,}")
    elif within:
        parts.insert(0, "no fault was found within the radius")
    return "; ".join(parts) + "."


def _seeded_tracker(
    classifier: Classifier, reference: TrainingProfile, seeds: LabelledSample
) -> CoverageTracker:
    tracker = CoverageTracker(reference, CoverageOptions())
    tracker.add(classifier.read(seeds.x)[0], seeds.y)
    return tracker


def _coverage(tracker: CoverageTracker) -> Measures:
    return {name: value for name, value in tracker.measures().items() if name not in ("LSA", "DSA")}


def _fuzz(
    method: str,
    model: Differentiable,
    reference: TrainingProfile,
    seeds: LabelledSample,
    epsilon: float,
    settings: FuzzOptions,
    context: StudyContext,
) -> Step:
    tracker = _seeded_tracker(model.classifier, reference, seeds)
    run = run_campaign(
        method, model, seeds, tracker, context, epsilon=epsilon, passes=settings.passes
    )
    to_unit = seeds.domain.to_unit
    changes = (to_unit(run.x) - to_unit(seeds.x[run.owners])).reshape(-1, seeds.x[0].size)
    measures: Measures = {
        "faults": len(run.x),
        "seeds broken": len(np.unique(run.owners)) / len(seeds),
    }
    for name, norm in (("L2", 2), ("Linf", inf)):
        sizes = np.linalg.norm(changes, norm, axis=1)
        measures[f"distance {name}"] = float(np.median(sizes)) if len(sizes) else None
    measures |= {"tests": run.tests, "passes": run.passes}
    arrays = {"x": run.x, "owners": run.owners, "found after": run.found_after}
    return {"measures": measures, "coverage": _coverage(tracker), **arrays}


def _add_records(
    tables: dict[str, list[Record]], title: str, step: Step, base: Measures, passes: int
) -> None:
    tables["faults"] += tidy(step["measures"], method=title)
    for record in tidy(step["coverage"], method=title):
        before, after = base[record["measure"]], record["value"]
        gain = None if before is None or after is None else after - before
        tables["coverage"].append(record | {"gain": gain})
    for spent in np.unique(np.linspace(0, passes, _POINTS + 1).round()).astype(int).tolist():
        faults = int((step["found after"] <= spent).sum())
        tables["growth"] += tidy({"faults": faults}, method=title, passes=spent)


def _archive(x: Array, seeds: LabelledSample) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, x=x, y=seeds.y, seed=seeds.numbers)
    return buffer.getvalue()
