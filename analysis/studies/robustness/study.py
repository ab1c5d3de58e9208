"""`nccr study robustness`: measure each model on the same rows, and rank them by NCCR."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ....detector.errors import InputError
from ....toolkit.data.readers.formats import Data
from ..common.attacks import choose_epsilon
from ..common.context import StudyContext
from ..common.model import open_studied_model
from ..common.ranges import describe_epsilon
from ..common.result import Record, StudyResult, leaders, pivot, tidy
from ..options import MOST_MODELS, RobustnessOptions
from .change_rate import warn_if_sizes_differ
from .defence import defence_measures
from .measures import Robustness, measure_robustness
from .plots import activation_map


def study_robustness(
    models: Sequence[Path], data: Data, options: RobustnessOptions, context: StudyContext
) -> StudyResult:
    paths = _by_name(models)
    _require_comparable(paths, data, context)
    tables: dict[str, list[Record]] = {"models": [], "attacks": [], "defence": [], "nccr": []}
    found: dict[str, Robustness] = {}
    maps, original = {}, next(iter(paths))
    for name, path in paths.items():
        classifier, rows = open_studied_model(path, data, context, name)
        if name == original:
            first = classifier.draw(rows, options.rows)
            epsilon = choose_epsilon(classifier, first, options.epsilon, context)
        # Unlabelled rows take the first model's answers as their labels. If each model were
        # judged by its own answers, one that always gives the same answer would win.
        sample = replace(rows.sample(options.rows, context.rng("rows")), y=first.y)
        if not np.array_equal(sample.numbers, first.numbers):
            raise InputError(f"{name} and {original} cannot read the same rows of the data")
        found[name] = own = measure_robustness(classifier, sample, epsilon, options, context)
        classifier.doubt_if_poor(own.measures["accuracy"] or 0)
        maps[name] = activation_map(classifier, sample)
        for attack, measures in own.attacks.items():
            tables["attacks"] += tidy(measures, model=name, attack=attack)
        if name != original:
            changes = defence_measures(found[original].logits, own.logits, first.y)
            tables["defence"] += tidy(changes, model=name, original=original)
        each_row = zip(sample.numbers.tolist(), own.nccr, own.relative_nccr, strict=True)
        tables["nccr"] += [
            {"model": name, "id": rows.data.name(row), "nccr": nccr, "relative_nccr": relative}
            for row, nccr, relative in each_row
        ]
    ranked = dict(sorted(found.items(), key=lambda entry: float(np.mean(entry[1].nccr))))
    for rank, (name, own) in enumerate(ranked.items(), 1):
        tables["models"] += tidy(own.measures, model=name, rank=rank)
    radius = describe_epsilon(epsilon, first.domain)
    summary = f"On {len(first):,} rows, at a radius of {radius}, {_finding(ranked)}"
    used = {
        "models": [*map(str, models)],
        **asdict(options),
        "epsilon": epsilon,
        "rows": len(first),
    }
    page = {
        "activation_maps": {name: maps[name] for name in ranked},
        "ranked_rows": sorted(tables["nccr"], key=lambda row: [*ranked].index(row["model"])),
    }
    overview = pivot(tables["models"], "measure", "model")
    return StudyResult(summary, used, tables, overview, page=page)


def _by_name(models: Sequence[Path]) -> dict[str, Path]:
    """A model's name is its file's, or its whole path if two files have the same name."""
    if not 1 <= len(models) <= MOST_MODELS:
        raise InputError(f"give 1 to {MOST_MODELS} models, not {len(models):,}")
    stems = [path.stem for path in models]
    names = [str(path) if stems.count(path.stem) > 1 else path.stem for path in models]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"the model {twice[0]} is given twice")
    return dict(zip(names, models, strict=True))


def _require_comparable(paths: Mapping[str, Path], data: Data, context: StudyContext) -> None:
    """Open each model once, so that one that cannot take the data is refused before long work."""
    classes, sizes = {}, []
    for name, path in paths.items():
        classifier, _ = open_studied_model(path, data, context, name)
        classes[name] = classifier.model_spec.classes
        sizes.append(classifier.size)
    if len(set(classes.values())) > 1:
        counts = ", ".join(f"{name} has {count}" for name, count in classes.items())
        raise InputError(f"the models must have the same classes, but {counts}")
    warn_if_sizes_differ(sizes, context)


def _finding(ranked: Mapping[str, Robustness]) -> str:
    withstood = {name: own.measures["ER PGD"] or 0 for name, own in ranked.items()}
    lowest, most = next(iter(ranked)), max(withstood.values())
    if len(ranked) == 1:
        return f"{lowest} withstands PGD on {most:.1%}."
    best = f"The most that withstand PGD are {most:.1%}, with {leaders(withstood)}."
    return f"{lowest} has the lowest NCCR. {best if most else 'No row withstands PGD.'}"
