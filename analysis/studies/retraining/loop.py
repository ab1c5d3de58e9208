"""RobOT's loop (Wang et al., 2021): test, retrain and measure, until the model is robust enough."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from ....detector.errors import InputError
from ....toolkit.retraining.weights import trainable_weights
from ..common.attacks import BOUNDED, TITLES, is_right, run_attack
from ..common.context import StudyContext
from ..common.model import StudiedModel
from ..common.result import Measures
from ..common.rows import LabelledDataset, LabelledSample
from ..options import ADVERSARIAL, LEAST_ROWS, RetrainOptions
from .new_tests import new_tests
from .trainer import TrainingSchedule, train

_FEW_VALIDATION_ROWS, _MOST_VALIDATION_ROWS = 100, 500


@dataclass(frozen=True)
class Round:
    """The model after one round of retraining. Round 0 is the original."""

    number: int
    classifier: StudiedModel
    scores: dict[str, float]
    """Its accuracies on the validation rows."""
    tests: Measures = field(default_factory=dict)
    """Measures of the tests that the round added."""
    kept_accuracy: bool = True


def training_sample(classifier: StudiedModel, rows: LabelledDataset, count: int) -> LabelledSample:
    """Draw the rows to retrain on. A model or data that cannot be trained is refused."""
    trainable_weights(classifier.model, classifier.model_spec.logits.name)
    if not rows.labelled:
        raise InputError(
            "training needs labels; give an .npz with x and y, a subfolder for each class or a "
            "CSV of paths and labels, and --classes if their names are not the model's"
        )
    sample = classifier.draw(rows, count)
    if len(sample) < LEAST_ROWS:
        raise InputError(f"training needs {LEAST_ROWS} labelled rows or more, not {len(sample)}")
    return sample


def validation_rows(rows: int) -> int:
    """How many of the rows are held out: a tenth, or up to a quarter of a small set."""
    return min(max(rows // 10, min(rows // 4, _FEW_VALIDATION_ROWS)), _MOST_VALIDATION_ROWS)


def harden(
    model: StudiedModel,
    sample: LabelledSample,
    options: RetrainOptions,
    epsilon: float,
    context: StudyContext,
) -> list[Round]:
    """Retrain until the validation rows reach the target, or lose too much accuracy."""
    held = validation_rows(len(sample))
    validation, rows = sample[:held], sample[held:]
    rounds = [Round(0, model, accuracies(model, validation, epsilon, context))]
    least_accuracy = rounds[0].scores["accuracy"] - options.max_drop - 1e-9
    training_set, adversarial = rows, options.strategy == ADVERSARIAL
    for number in range(1, options.rounds + 1):
        if rounds[-1].scores["ER PGD"] >= options.target or not rounds[-1].kept_accuracy:
            break
        progress = partial(context.progress, f"Round {number}")
        progress(0, 1)
        tests: Measures = {}
        if not adversarial:
            added, tests = new_tests(model, rows, options, epsilon, number, context)
            training_set += added
        schedule = TrainingSchedule(
            options.epochs, options.rate, epsilon if adversarial else 0, ramp=number == 1
        )
        rng = context.rng(f"training {number}")
        fit = partial(train, model, training_set, schedule, rng, progress)
        key = [model, training_set, schedule, number, context.seed]
        model = model.sibling(f"round {number}", context.cache.file("model", key, ".onnx", fit))
        scores = accuracies(model, validation, epsilon, context)
        rounds.append(Round(number, model, scores, tests, scores["accuracy"] >= least_accuracy))
        progress(1, 1)
    return rounds


def best_round(rounds: Sequence[Round]) -> Round:
    """The most robust retrained model that kept its accuracy, or else the last model."""
    kept = [each for each in rounds[1:] if each.kept_accuracy] or rounds[-1:]
    return max(kept, key=lambda each: (each.scores["ER PGD"], each.scores["ER FGSM"], each.number))


def accuracies(
    classifier: StudiedModel, sample: LabelledSample, epsilon: float, context: StudyContext
) -> dict[str, float]:
    """Clean accuracy, and empirical robustness (ER) to attacks that are made for this model."""

    def make() -> dict[str, float]:
        model = classifier.differentiable(sample.domain)
        right = sample[is_right(classifier, sample.x, sample.y)]
        scores = {"accuracy": len(right) / len(sample)}
        for name in BOUNDED:
            x = run_attack(name, model, right, epsilon, context.rng(name))
            scores[f"ER {TITLES[name]}"] = int(is_right(classifier, x, right.y).sum()) / len(sample)
        return scores

    return context.cached("accuracies", [classifier, sample, epsilon], make)
