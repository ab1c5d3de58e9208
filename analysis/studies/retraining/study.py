"""`nccr study retrain`."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ....toolkit.data.dataset import digests
from ....toolkit.data.model_files import listed_classes, with_metadata
from ....toolkit.data.readers.formats import Data
from ....training.fitting.report import share
from ..common.attacks import BOUNDED, attacked, is_right, method_of, radius_for
from ..common.cache import Step
from ..common.classifier import Classifier, open_classifier
from ..common.context import StudyContext
from ..common.gradients import Differentiable
from ..common.ranges import describe_epsilon, joint_domain
from ..common.result import Record, StudyResult, tidy
from ..common.rows import LabelledSample
from ..robustness.defence import defence_measures
from .loop import Round, best_round, grade, harden, training_sample, validation_rows
from .options import ADVERSARIAL, RetrainOptions
from .page import sections

HARDENED = "hardened.onnx"

_MOST_TEST_ROWS = 1000


def study_retrain(
    model: Path, data: Data, test: Data | None, settings: RetrainOptions, context: StudyContext
) -> StudyResult:
    original, rows = open_classifier(model, data, context, purpose="training")
    sample, judged = _samples(
        original, training_sample(original, rows, settings.rows), test, context
    )
    epsilon = radius_for(original, sample, settings.epsilon, context)
    rounds = harden(original, sample, settings, epsilon, context)
    best = best_round(rounds)

    context.progress("Measuring both models", 0, 2)
    key = [original, judged, epsilon, context.seed]
    old = context.cache.step("old", key, lambda: _old_attacks(original, judged, epsilon, context))
    tables: dict[str, list[Record]] = {"models": [], "rounds": []}
    grades = {}
    for name, own in (("original", original), ("hardened", best.classifier)):
        grades[name] = grade(own, judged, epsilon, context)
        transferred = float(is_right(own, old["x"], old["y"]).mean())
        tables["models"] += tidy(grades[name] | {"old attacks": transferred}, model=name)
        context.progress("Measuring both models", len(grades), 2)
    logits = (own.logits(judged.x) for own in (original, best.classifier))
    tables["defence"] = tidy(
        defence_measures(next(logits), next(logits), judged.y), model="hardened"
    )
    for each in rounds:
        tables["rounds"] += tidy({**each.grades, **each.tests}, round=each.number)

    before, after = grades.values()
    reached = best.acceptable and best.grades["ER PGD"] >= settings.target
    low, high = share(np.arange(len(judged)) < round(after["ER PGD"] * len(judged)))["interval"]
    _warn(rounds, best, settings, context)
    if best.number and after["ER PGD"] <= before["ER PGD"]:
        context.warn(f"On the test rows, {HARDENED} is no more robust than the original.")
    if reached and high < settings.target:
        context.warn(
            "The test rows clearly miss the target, though the validation rows reached it."
        )
    counts = {"validation_rows": validation_rows(len(sample)), "test_rows": len(judged)}
    summary = (
        f"On {len(judged):,} test rows, at a radius of "
        f"{describe_epsilon(epsilon, sample.domain)}, the "
        f"share that withstands PGD went from {before['ER PGD']:.1%} to {after['ER PGD']:.1%} "
        f"(95% interval {low:.1%} to {high:.1%}), and accuracy from {before['accuracy']:.1%} to "
        f"{after['accuracy']:.1%}. The target of {100 * settings.target:g}% was "
        f"{'' if reached else 'not '}reached on {counts['validation_rows']} validation rows."
    )
    tables["result"] = [{"round": best.number, "reached": reached, **counts}]
    used = {
        "model": str(model),
        **asdict(settings),
        "epsilon": epsilon,
        "rows": len(sample),
        "seed": context.seed,
    }
    files = {HARDENED: _self_contained(best.classifier, original, context)}
    parts = sections(tables, rounds, best)
    return StudyResult("retrain", summary, used, tables, parts, context.warnings, files)


def _self_contained(hardened: Classifier, original: Classifier, context: StudyContext) -> Path:
    """It will lie apart from the original's config files, so it must say what they said."""
    names = context.reading.classes or listed_classes(original.path, original.model)
    parts = hardened.path, original.preprocessing, names
    return context.cache.file(
        "hardened", [hardened, *parts[1:]], ".onnx", lambda: with_metadata(*parts)
    )


def _samples(
    original: Classifier, sample: LabelledSample, test: Data | None, context: StudyContext
) -> tuple[LabelledSample, LabelledSample]:
    """The rows to retrain with, and those to report on."""
    if test is None:
        context.warn(
            "The figures are on rows that were held out of this retraining, but the original "
            "model may have been trained on them. Give --test for figures that you can quote."
        )
        count = min(len(sample) // 5, _MOST_TEST_ROWS)
        return sample[count:], sample[:count]
    judged = original.sample(original.rows_of(test, "held out"), _MOST_TEST_ROWS, "test")
    if shared := int(np.isin(digests(judged.x), digests(sample.x)).sum()):
        context.warn(f"{shared:,} of the {len(judged):,} test rows are also training rows.")
    domain = joint_domain(sample.x, judged.x, sample.domain, judged.domain)
    return replace(sample, domain=domain), replace(judged, domain=domain)


def _old_attacks(
    original: Classifier, judged: LabelledSample, epsilon: float, context: StudyContext
) -> Step:
    model = Differentiable(original, judged.domain)
    x = [attacked(model, method_of(name, epsilon), judged, context.rng(name)) for name in BOUNDED]
    return {"x": np.concatenate(x), "y": np.tile(judged.y, len(x))}


def _warn(
    rounds: Sequence[Round], best: Round, settings: RetrainOptions, context: StudyContext
) -> None:
    last = rounds[-1]
    if not last.number:
        context.warn(
            f"The model already meets the target, so {HARDENED} has its weights unchanged."
        )
    elif not last.acceptable:
        drop = rounds[0].grades["accuracy"] - last.grades["accuracy"]
        kept = f"{HARDENED} is from round {best.number}" + (" all the same" * (best is last))
        context.warn(
            f"Round {last.number} cost {100 * drop:.1f} points of accuracy, which is more than "
            f"--max-drop allows, so the loop stopped. {kept}. Give more rows or epochs, or a "
            "smaller --rate or --epsilon."
        )
    elif best.grades["ER PGD"] < settings.target:
        other = "" if settings.strategy == ADVERSARIAL else " Or try --strategy adversarial."
        context.warn(
            f"The target was missed. Run again with more --rounds to go on from here.{other}"
        )
