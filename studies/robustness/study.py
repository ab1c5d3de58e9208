"""`nccr study robustness`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ...detector.errors import InputError
from ...training.data.formats import Data
from ..base.classifier import open_classifier
from ..base.lab import Lab
from ..base.outcome import Outcome, Record, tidy
from .assessment import Assessment, Assessor
from .attacks import radius_for
from .defence import defence_measures
from .page import heat_map, sections
from .settings import MOST_MODELS, Settings


def study_robustness(models: Sequence[Path], data: Data, settings: Settings, lab: Lab) -> Outcome:
    names = names_of(models)
    # A model that cannot take the data is refused before any long work.
    shapes = [_shape(path, name, data, lab) for path, name in zip(models, names, strict=True)]
    if len({classes for classes, _ in shapes}) > 1:
        counts = (f"{name} has {n}" for name, (n, _) in zip(names, shapes, strict=True))
        raise InputError(f"the models must have the same classes, but {', '.join(counts)}")
    if len({units for _, units in shapes}) > 1:
        lab.warn(
            "The models differ in size. NCCR grows with the number of neurons, so it ranks only "
            "models of one architecture; relative NCCR depends less on that."
        )
    tables: dict[str, list[Record]] = {"models": [], "attacks": [], "defence": [], "nccr": []}
    found: dict[str, Assessment] = {}
    maps, epsilon = {}, settings.epsilon
    for path, name in zip(models, names, strict=True):
        classifier, rows = open_classifier(path, data, lab, name)
        sample = classifier.sample(rows, settings.rows)
        if not found:
            first, epsilon = sample, radius_for(classifier, sample, epsilon, lab)
        assert epsilon
        found[name] = own = Assessor(classifier, sample, epsilon, lab).assess(settings)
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
    best = max(found, key=lambda name: found[name].measures["ER PGD"] or 0)
    lowest, withstood = next(iter(ranked)), found[best].measures["ER PGD"]
    summary = f"On {len(first):,} rows, at a radius of {first.domain.describe(epsilon)}, "
    if len(models) == 1:
        summary += f"{best} withstands PGD on {withstood:.1%}."
    else:
        who = f"{best} withstands PGD best, on {withstood:.1%}"
        summary += (
            f"{lowest} has the lowest NCCR, and {who if withstood else 'none withstands PGD'}."
        )
    used = asdict(settings) | {"epsilon": epsilon, "rows": len(first), "seed": lab.seed}
    used = {"models": [str(path) for path in models], **used}
    return Outcome(
        "robustness", summary, used, tables, sections(tables, ranked, maps), lab.warnings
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


def _shape(path: Path, name: str, data: Data, lab: Lab) -> tuple[int, int]:
    anatomy = open_classifier(path, data, lab, name)[0].anatomy
    return anatomy.classes, sum(tap.before * tap.channels * tap.after for tap in anatomy.taps)
