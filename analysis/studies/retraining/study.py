"""`nccr study retrain`: harden a model, and compare it with the original on test rows."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ....toolkit.data.dataset import digests
from ....toolkit.data.model_files import listed_classes, with_metadata
from ....toolkit.data.readers.formats import Data
from ....training.fitting.report import share
from ..common.attacks import BOUNDED, choose_epsilon, is_right, run_attack
from ..common.cache import Step
from ..common.context import StudyContext
from ..common.model import StudiedModel, open_studied_model
from ..common.ranges import describe_epsilon, joint_domain
from ..common.result import Record, StudyResult, pivot, tidy
from ..common.rows import LabelledSample
from ..options import ADVERSARIAL, RetrainOptions
from ..robustness.defence import defence_measures
from .loop import Round, accuracies, best_round, harden, training_sample, validation_rows

HARDENED = "hardened.onnx"

_MOST_TEST_ROWS = 1000


def study_retrain(
    model: Path, data: Data, test: Data | None, options: RetrainOptions, context: StudyContext
) -> StudyResult:
    original, rows = open_studied_model(model, data, context, purpose="training")
    sample = training_sample(original, rows, options.rows)
    sample, held_out = _training_and_test_rows(original, sample, test, context)
    epsilon = choose_epsilon(original, sample, options.epsilon, context)
    rounds = harden(original, sample, options, epsilon, context)
    best = best_round(rounds)
    hardened = best.classifier

    def attack_the_original() -> Step:
        model = original.differentiable(held_out.domain)
        x = [run_attack(name, model, held_out, epsilon, context.rng(name)) for name in BOUNDED]
        return {"x": np.concatenate(x), "y": np.tile(held_out.y, len(x))}

    context.progress("Measuring both models", 0, 2)
    old = context.cached("old", [original, held_out, epsilon], attack_the_original)
    tables: dict[str, list[Record]] = {"models": [], "rounds": []}
    scores = {}
    for name, own in (("original", original), ("hardened", hardened)):
        scores[name] = accuracies(own, held_out, epsilon, context)
        transferred = float(is_right(own, old["x"], old["y"]).mean())
        tables["models"] += tidy(scores[name] | {"old attacks": transferred}, model=name)
        context.progress("Measuring both models", len(scores), 2)
    changes = defence_measures(original.logits(held_out.x), hardened.logits(held_out.x), held_out.y)
    tables["defence"] = tidy(changes, model="hardened")
    for each in rounds:
        tables["rounds"] += tidy({**each.scores, **each.tests}, round=each.number)
    reached = best.kept_accuracy and best.scores["ER PGD"] >= options.target
    counts = {"validation_rows": validation_rows(len(sample)), "test_rows": len(held_out)}
    tables["result"] = [{"round": best.number, "reached": reached, **counts}]

    before, after = scores.values()
    low, high = share(np.arange(len(held_out)) < round(after["ER PGD"] * len(held_out)))["interval"]
    context.warn(*_why_it_stopped(rounds, best, options))
    if best.number and after["ER PGD"] <= before["ER PGD"]:
        context.warn(f"On the test rows, {HARDENED} is no more robust than the original.")
    if reached and high < options.target:
        context.warn(
            "The test rows clearly miss the target, though the validation rows reached it."
        )
    radius = describe_epsilon(epsilon, sample.domain)
    summary = (
        f"On {len(held_out):,} test rows, at a radius of {radius}, the "
        f"share that withstands PGD went from {before['ER PGD']:.1%} to {after['ER PGD']:.1%} "
        f"(95% interval {low:.1%} to {high:.1%}), and accuracy from {before['accuracy']:.1%} to "
        f"{after['accuracy']:.1%}. The target of {100 * options.target:g}% was "
        f"{'' if reached else 'not '}reached on {counts['validation_rows']} validation rows."
    )
    used = {"model": str(model), **asdict(options), "epsilon": epsilon, "rows": len(sample)}
    files = {HARDENED: _self_contained(hardened, original, context)}
    return StudyResult(summary, used, tables, pivot(tables["models"], "model", "measure"), files)


def _self_contained(hardened: StudiedModel, original: StudiedModel, context: StudyContext) -> Path:
    """Store the preprocessing and class names in the file, as it has no config files beside it."""
    names = context.reading.classes or listed_classes(original.path, original.model)
    metadata = original.preprocessing, names
    return context.cache.file(
        "hardened", [hardened, *metadata], ".onnx", lambda: with_metadata(hardened.path, *metadata)
    )


def _training_and_test_rows(
    original: StudiedModel, sample: LabelledSample, test: Data | None, context: StudyContext
) -> tuple[LabelledSample, LabelledSample]:
    if test is None:
        context.warn(
            "The figures are on rows that were held out of this retraining, but the original "
            "model may have been trained on them. Give --test for figures that you can quote."
        )
        count = min(len(sample) // 5, _MOST_TEST_ROWS)
        return sample[count:], sample[:count]
    held_out = original.draw(original.rows_of(test, "held out"), _MOST_TEST_ROWS, "test")
    if shared := int(np.isin(digests(held_out.x), digests(sample.x)).sum()):
        context.warn(f"{shared:,} of the {len(held_out):,} test rows are also training rows.")
    domain = joint_domain(sample.x, held_out.x, sample.domain, held_out.domain)
    return replace(sample, domain=domain), replace(held_out, domain=domain)


def _why_it_stopped(rounds: Sequence[Round], best: Round, options: RetrainOptions) -> list[str]:
    """A warning, unless retraining reached the target."""
    last = rounds[-1]
    if not last.number:
        return [f"The model already meets the target, so {HARDENED} has its weights unchanged."]
    if not last.kept_accuracy:
        drop = rounds[0].scores["accuracy"] - last.scores["accuracy"]
        kept = f"{HARDENED} is from round {best.number}" + (" all the same" * (best is last))
        return [
            f"Round {last.number} cost {100 * drop:.1f} points of accuracy, which is more than "
            f"--max-drop allows, so the loop stopped. {kept}. Give more rows or epochs, or a "
            "smaller --rate or --epsilon."
        ]
    if best.scores["ER PGD"] < options.target:
        other = "" if options.strategy == ADVERSARIAL else " Or try --strategy adversarial."
        return [f"The target was missed. Run again with more --rounds to go on from here.{other}"]
    return []
