"""`nccr study robustness`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ....detector.errors import InputError
from ....toolkit.data.readers.formats import Data
from ..common.attacks import radius_for
from ..common.classifier import open_classifier
from ..common.context import StudyContext
from ..common.ranges import describe_epsilon
from ..common.result import Record, StudyResult, leaders, tidy
from .change_rate import warn_if_unlike
from .defence import defence_measures
from .measures import Assessment, Assessor
from .options import MOST_MODELS, RobustnessOptions
from .page import heat_map, sections


def study_robustness(
    models: Sequence[Path], data: Data, settings: RobustnessOptions, context: StudyContext
) -> StudyResult:
    names = names_of(models)
    # A model that cannot take the data is refused before any long work.
    shapes = [_shape(path, name, data, context) for path, name in zip(models, names, strict=True)]
    if len({classes for classes, _ in shapes}) > 1:
        counts = (f"{name} has {n}" for name, (n, _) in zip(names, shapes, strict=True))
        raise InputError(f"the models must have the same classes, but {', '.join(counts)}")
    warn_if_unlike([size for _, size in shapes], context)
    tables: dict[str, list[Record]] = {"models": [], "attacks": [], "defence": [], "nccr": []}
    found: dict[str, Assessment] = {}
    maps, epsilon = {}, settings.epsilon
    for path, name in zip(models, names, strict=True):
        classifier, rows = open_classifier(path, data, context, name)
        if not found:
            first = classifier.sample(rows, settings.rows)
            epsilon = radius_for(classifier, first, epsilon, context)
        # Every model has the first one's labels, or one that gives a single answer would win.
        sample = replace(rows.sample(settings.rows, context.rng("rows")), y=first.y)
        if not np.array_equal(sample.numbers, first.numbers):
            raise InputError(f"{name} and {names[0]} cannot read the same rows of the data")
        assert epsilon
        found[name] = own = Assessor(classifier, sample, epsilon, context).assess(settings)
        classifier.doubt_if_poor(own.measures["accuracy"] or 0)
        maps[name] = heat_map(classifier, sample)
        for attack, measures in own.attacks.items():
            tables["attacks"] += tidy(measures, model=name, attack=attack)
        if name != names[0]:
            changes = defence_measures(found[names[0]].logits, own.logits, first.y)
            tables["defence"] += tidy(changes, model=name, original=names[0])
        each_row = zip(sample.numbers.tolist(), own.nccr, own.relative, strict=True)
        tables["nccr"] += [
            {"model": name, "id": rows.data.name(row), "nccr": nccr, "relative_nccr": relative}
            for row, nccr, relative in each_row
        ]
    assert epsilon
    ranked = dict(sorted(found.items(), key=lambda entry: float(np.mean(entry[1].nccr))))
    for rank, (name, own) in enumerate(ranked.items(), 1):
        tables["models"] += tidy(own.measures, model=name, rank=rank)
    summary = f"On {len(first):,} rows, at a radius of {describe_epsilon(epsilon, first.domain)}, "
    summary += _finding(ranked)
    used = asdict(settings) | {"epsilon": epsilon, "rows": len(first), "seed": context.seed}
    used = {"models": [str(path) for path in models], **used}
    return StudyResult(
        "robustness", summary, used, tables, sections(tables, ranked, maps), context.warnings
    )


def names_of(models: Sequence[Path]) -> list[str]:
    """File names, or whole paths where those would be the same."""
    if not 1 <= len(models) <= MOST_MODELS:
        raise InputError(f"give 1 to {MOST_MODELS} models, not {len(models):,}")
    stems = [path.stem for path in models]
    names = [str(path) if stems.count(path.stem) > 1 else path.stem for path in models]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"the model {twice[0]} is given twice")
    return names


def _shape(path: Path, name: str, data: Data, context: StudyContext) -> tuple[int, int]:
    classifier = open_classifier(path, data, context, name)[0]
    return classifier.model_spec.classes, classifier.size


def _finding(ranked: Mapping[str, Assessment]) -> str:
    withstood = {name: own.measures["ER PGD"] or 0 for name, own in ranked.items()}
    lowest, most = next(iter(ranked)), max(withstood.values())
    if len(ranked) == 1:
        return f"{lowest} withstands PGD on {most:.1%}."
    best = f"The most that withstand PGD are {most:.1%}, with {leaders(withstood)}."
    return f"{lowest} has the lowest NCCR. {best if most else 'No row withstands PGD.'}"
