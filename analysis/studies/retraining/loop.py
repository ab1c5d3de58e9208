"""RobOT's loop: test, retrain and measure, until the model is robust enough."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ....detector.errors import InputError
from ..common.attacks import BOUNDED, TITLES, attacked, is_right, method_of
from ..common.classifier import Classifier
from ..common.context import StudyContext
from ..common.gradients import Differentiable
from ..common.rows import LabelledDataset, LabelledSample
from .new_tests import new_tests
from .options import ADVERSARIAL, LEAST_ROWS, RetrainOptions
from .trainer import TrainingSchedule, train
from .weights import trainable_weights

_FEW_VALIDATION_ROWS, _MOST_VALIDATION_ROWS = 100, 500


@dataclass(frozen=True)
class Round:
    number: int
    """0 is the original."""
    classifier: Classifier
    grades: dict[str, float]
    """On the validation rows."""
    tests: dict[str, float | None]
    acceptable: bool = True


def training_sample(classifier: Classifier, rows: LabelledDataset, count: int) -> LabelledSample:
    """This also refuses a model that cannot be trained."""
    trainable_weights(classifier.model, classifier.model_spec.logits.name)
    if not rows.labelled:
        raise InputError(
            "training needs labels; give an .npz with x and y, a subfolder for each class or a "
            "CSV of paths and labels, and --classes if their names are not the model's"
        )
    sample = classifier.sample(rows, count)
    if len(sample) < LEAST_ROWS:
        raise InputError(f"training needs {LEAST_ROWS} labelled rows or more, not {len(sample)}")
    return sample


def validation_rows(rows: int) -> int:
    """A tenth, and of few rows a quarter."""
    return min(max(rows // 10, min(rows // 4, _FEW_VALIDATION_ROWS)), _MOST_VALIDATION_ROWS)


def harden(
    original: Classifier,
    sample: LabelledSample,
    settings: RetrainOptions,
    epsilon: float,
    context: StudyContext,
) -> list[Round]:
    """The first rows train nothing, and say when to stop."""
    held = validation_rows(len(sample))
    validation, rows = sample[:held], sample[held:]
    rounds, grown = [Round(0, original, grade(original, validation, epsilon, context), {})], rows
    least = rounds[0].grades["accuracy"] - settings.max_drop - 1e-9
    for number in range(1, settings.rounds + 1):
        current, tests = rounds[-1].classifier, {}
        if rounds[-1].grades["ER PGD"] >= settings.target or not rounds[-1].acceptable:
            break
        context.progress(f"Round {number}", 0, 1)
        if settings.strategy != ADVERSARIAL:
            # What only says when to stop is left out, so that a study can be run on.
            method = replace(settings, target=1, max_drop=1, rounds=1, epochs=1, rate=1)
            make = partial(new_tests, current, rows, settings, epsilon, number, context)
            step = context.cache.step(
                "tests", [current, rows, method, epsilon, number, context.seed], make
            )
            tests, added = step["measures"], replace(rows[step["owners"]], x=step["x"])
            grown = _joined(grown, added)
        radius = epsilon if settings.strategy == ADVERSARIAL else 0
        schedule = TrainingSchedule(settings.epochs, settings.rate, radius, ramp=number == 1)
        progress, rng = (
            partial(context.progress, f"Round {number}"),
            context.rng(f"training {number}"),
        )
        fit = partial(train, current, grown, schedule, rng, progress)
        path = context.cache.file(
            "model", [current, grown, schedule, number, context.seed], ".onnx", fit
        )
        trained = current.sibling(f"round {number}", path)
        grades = grade(trained, validation, epsilon, context)
        rounds.append(Round(number, trained, grades, tests, grades["accuracy"] >= least))
        context.progress(f"Round {number}", 1, 1)
    return rounds


def best_round(rounds: Sequence[Round]) -> Round:
    """The most robust one that kept its accuracy, or else the only one that was run."""
    kept = [each for each in rounds[1:] if each.acceptable] or rounds[-1:]
    return max(kept, key=lambda each: (each.grades["ER PGD"], each.grades["ER FGSM"], each.number))


def grade(
    classifier: Classifier, sample: LabelledSample, epsilon: float, context: StudyContext
) -> dict[str, float]:
    """The attacks are made afresh, for this model."""

    def make() -> dict[str, float]:
        model = Differentiable(classifier, sample.domain)
        right = sample[is_right(classifier, sample.x, sample.y)]
        grades = {"accuracy": len(right) / len(sample)}
        for name in BOUNDED:
            x = attacked(model, method_of(name, epsilon), right, context.rng(name))
            grades[f"ER {TITLES[name]}"] = int(is_right(classifier, x, right.y).sum()) / len(sample)
        return grades

    return context.cache.step("grades", [classifier, sample, epsilon, context.seed], make)


def _joined(first: LabelledSample, second: LabelledSample) -> LabelledSample:
    parts = ((first.x, second.x), (first.y, second.y), (first.numbers, second.numbers))
    x, y, numbers = map(np.concatenate, parts)
    return LabelledSample(x, y, numbers, first.domain)
