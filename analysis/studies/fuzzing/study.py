"""`nccr study fuzz`: run each test generator from the same seeds, with the same passes."""

import io
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from ....detector.errors import InputError
from ....detector.tensors import Array
from ....toolkit.data.readers.formats import Data
from ..common.attacks import choose_epsilon, is_right
from ..common.context import StudyContext
from ..common.model import open_studied_model
from ..common.ranges import describe_epsilon
from ..common.result import Record, StudyResult, leaders, pivot, tidy
from ..common.rows import LabelledSample
from ..coverage.profile import training_profile
from ..options import FUZZERS, UNBOUNDED, FuzzOptions
from .fol_fuzz import NoSecondDerivativesError
from .generate import generate_faults, seed_coverage
from .plots import examples

_GROWTH_POINTS = 20


def study_fuzz(
    model: Path, data: Data, train: Data, options: FuzzOptions, context: StudyContext
) -> StudyResult:
    classifier, rows = open_studied_model(model, data, context)
    training, sample = classifier.rows_of(train, "training"), classifier.draw(rows, options.rows)
    seeds = sample[is_right(classifier, sample.x, sample.y)]
    if not len(seeds):
        raise InputError(
            f"{classifier.name} is wrong on all {len(sample):,} rows, so there is nothing to "
            "break; check the labels, and --scale, --mean and --std"
        )
    epsilon = choose_epsilon(classifier, sample, options.epsilon, context)
    profile = training_profile(classifier, training, context)
    baseline = seed_coverage(classifier, profile, seeds).coverage()
    tables: dict[str, list[Record]] = {"faults": [], "coverage": [], "growth": []}
    tables["coverage"] += [r | {"gain": None} for r in tidy(baseline, method="Seeds alone")]
    checkpoints = np.unique(np.linspace(0, options.passes, _GROWTH_POINTS + 1).round()).astype(int)
    inputs = profile, seeds, epsilon, options.passes
    key, counts, files, shown = [classifier, *inputs, context.seed], {}, {}, {}
    for method in options.methods:
        title, generate = FUZZERS[method], partial(generate_faults, method, classifier)
        try:
            found = context.cache.step(method, key, partial(generate, *inputs, context))
        except NoSecondDerivativesError as error:
            if len(options.methods) == 1:
                raise
            context.warn(f"{error}.")
            continue
        counts[title], shown[title] = len(found["x"]), examples(classifier, seeds, found)
        tables["faults"] += tidy(found["measures"], method=title)
        for record in tidy(found["coverage"], method=title):
            before, after = baseline[record["measure"]], record["value"]
            gain = None if before is None or after is None else after - before
            tables["coverage"].append(record | {"gain": gain})
        for spent in checkpoints.tolist():
            faults = int((found["found after"] <= spent).sum())
            tables["growth"] += tidy({"faults": faults}, method=title, passes=spent)
        npz = partial(_npz, found["x"], seeds[found["owners"]])
        files[f"faults-{method}.npz"] = context.cache.file(f"{method}-faults", key, ".npz", npz)
    radius = describe_epsilon(epsilon, seeds.domain)
    summary = (
        f"From {len(seeds):,} seeds that {classifier.name} gets right, with {options.passes:,} "
        f"passes for each and a radius of {radius}: {_finding(counts)}"
    )
    used = {"model": str(model), **asdict(options), "epsilon": epsilon, "rows": len(sample)}
    overview = pivot(tables["faults"], "method", "measure")
    return StudyResult(summary, used, tables, overview, files, {"examples": shown})


def _finding(faults: Mapping[str, int]) -> str:
    within = {title: count for title, count in faults.items() if title not in UNBOUNDED}
    parts = [f"{t} found {faults[t]:,}, without keeping to it" for t in UNBOUNDED if t in faults]
    if most := max(within.values(), default=0):
        parts.insert(0, f"{leaders(within)} found the most faults within the radius, {most:,}")
    elif within:
        parts.insert(0, "no fault was found within the radius")
    return "; ".join(parts) + "."


def _npz(x: Array, seeds: LabelledSample) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, x=x, y=seeds.y, seed=seeds.numbers)
    return buffer.getvalue()
