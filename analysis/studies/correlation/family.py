"""Make a plan's models: the natural ones, and each of them after each retraining."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ....detector.errors import InputError
from ....toolkit.data.labels import own_labels
from ....toolkit.data.readers.formats import Data, open_source
from ....toolkit.data.splits import TRAINING
from ....training.scan.network.form import own_form
from ....training.scan.probed_set import MOST_CLASSES
from ..common.attacks import whole_steps
from ..common.context import StudyContext
from ..common.model import StudiedModel, open_studied_model
from ..options import ADVERSARIAL, LEAST_ROWS
from ..retraining.loop import best_round, harden, training_sample
from ..retraining.trainer import TrainingSchedule, train
from .lenets import lenet
from .plan import NaturalModel, Plan

_TRAINING_DIGITS = 4000
"""Of the 5,000 built-in digits. The rest are the test data."""
_RATE = 0.05


def data_of(plan: Plan) -> tuple[Data, Data]:
    if plan.data:
        return plan.data
    from ....toolkit.data.digits import load_digits

    x, y = load_digits(np.random.default_rng(0))
    cut = _TRAINING_DIGITS
    return (x[:cut], y[:cut]), (x[cut:], y[cut:])


def natural_model(member: NaturalModel, data: Data, context: StudyContext) -> StudiedModel:
    """Open the user's model, or train a LeNet without attacks."""
    if member.path:
        return open_studied_model(member.path, data, context, member.name, purpose="training")[0]
    untrained = _untrained(member, data, context)
    blank, rows = open_studied_model(
        untrained, data, context, member.name, purpose="training", trained=False
    )
    sample = rows.sample(member.rows, context.rng("rows"))
    if len(sample) < LEAST_ROWS or not rows.labelled:
        raise InputError(f"training {member.name} needs {LEAST_ROWS} labelled rows or more")
    progress, rng = partial(context.progress, f"Training {member.name}"), context.rng("training")
    fit = partial(train, blank, sample, TrainingSchedule(member.epochs, _RATE), rng, progress)
    path = context.cache.file("model", [blank, sample, member.epochs, context.seed], ".onnx", fit)
    return blank.sibling(member.name, path)


def with_retrainings(
    natural: StudiedModel, data: Data, plan: Plan, epsilon: float, context: StudyContext
) -> Iterator[tuple[StudiedModel, str]]:
    """Yield the model and each retraining of it, with its kind."""
    yield natural, "natural"
    rows = natural.rows_of(data, "training")
    for suffix, options in plan.retrainings.items():
        name = f"{natural.name} + {suffix}"
        context.progress(f"Training {name}", 0, 1)
        sample = training_sample(natural, rows, options.rows)
        own_epsilon = whole_steps(options.epsilon or epsilon, sample.domain)
        # Each name gives another seed, so that a plan can repeat one retraining several times.
        own = replace(context.quiet(), seed=int(context.rng(suffix).integers(2**32)))
        best = best_round(harden(natural, sample, options, own_epsilon, own))
        context.progress(f"Training {name}", 1, 1)
        kind = "adversarially trained" if options.strategy == ADVERSARIAL else "retrained"
        yield natural.sibling(name, best.classifier.path), kind


def _untrained(member: NaturalModel, data: Data, context: StudyContext) -> Path:
    assert member.network
    source = open_source(data, "image", TRAINING, labels=True)
    if source.labels is None:
        raise InputError(f"training {member.name} needs labels, and the training data has none")
    raw = np.asarray(source.labels)
    names = own_labels(raw, len(raw)).names.values()
    numbers = [int(name) + 1 for name in names] if all(map(str.isdecimal, names)) else []
    classes = len(context.reading.classes) or max(numbers, default=len(names))
    if not 2 <= classes <= MOST_CLASSES:
        raise InputError(
            f"a network has 2 to {MOST_CLASSES:,} classes, and the labels have {classes}"
        )
    shape = own_form(source, context.reading.preprocessing).row_shape
    make = partial(lenet, member.network, shape, classes, context.rng(member.name))
    key = [member.name, member.network, shape, classes, context.seed]
    return context.cache.file("untrained", key, ".onnx", make)
