"""`nccr study coverage`: stream a test set through a model, and measure every criterion."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from ....detector.files import atomic_write
from ....toolkit.data.labels import UNKNOWN
from ....toolkit.data.readers.formats import Data
from ....toolkit.reports.csv_files import as_text, csv_lines
from ..common.cache import Step
from ..common.context import StudyContext
from ..common.model import StudiedModel, open_studied_model
from ..common.result import StudyResult, pivot, tidy
from ..common.rows import LabelledDataset
from ..options import CoverageOptions
from .profile import TrainingProfile, training_profile
from .tracker import CoverageTracker

_CHECKPOINTS = frozenset(digit * 10**power for power in range(12) for digit in (1, 2, 5))
"""The growth of coverage is recorded after 1, 2, 5, 10, 20, 50... rows."""
_SHARE_TO_MENTION = 0.05


def study_coverage(
    model: Path, data: Data, train: Data, options: CoverageOptions, context: StudyContext
) -> StudyResult:
    classifier, rows = open_studied_model(model, data, context)
    training = classifier.rows_of(train, "training")
    profile = training_profile(classifier, training, context)
    if training.digest == rows.digest:
        context.warn("The test set is the training set, so nothing in it can surprise the model.")
    ids = [*map(rows.data.name, range(len(rows.data)))] if rows.data.has_names else []
    key = [classifier, profile, rows, rows.labels.indices, options, ids]
    listing = context.cache.path("surprise", key, ".csv")
    if not listing.exists():  # The step writes it, so the step must run again.
        context.cache.path("coverage", key, ".npz").unlink(missing_ok=True)
    found = context.cache.step(
        "coverage", key, lambda: _measure(classifier, profile, rows, options, listing, context)
    )
    count, measures = found["growth"][-1]
    _warn(classifier, rows, found, context)
    tables = {
        "coverage": tidy(measures, model=classifier.name),
        "growth": [r for size, at in found["growth"] for r in tidy(at, rows=size)],
    }
    accuracy = "" if found["accuracy"] is None else f" It is right on {found['accuracy']:.1%}."
    summary = (
        f"{classifier.name} has {sum(classifier.widths):,} neurons in {len(classifier.widths)} "
        f"hidden layers, and was run on {count:,} row{'s' * (count > 1)}.{accuracy}"
    )
    used = {"model": str(model), "rows": count, **asdict(options)}
    overview = pivot(tables["coverage"], "measure", "model")
    return StudyResult(summary, used, tables, overview, {"surprise.csv": listing}, {"found": found})


def _measure(
    classifier: StudiedModel,
    profile: TrainingProfile,
    rows: LabelledDataset,
    options: CoverageOptions,
    listing: Path,
    context: StudyContext,
) -> Step:
    tracker, right, known = CoverageTracker(profile, options, checkpoints=_CHECKPOINTS), 0, 0
    with atomic_write(listing) as file:
        file.write(csv_lines([["id", "prediction", "lsa", "dsa"]]))
        for numbers, x in rows.stream():
            neurons, logits = classifier.neurons(x)
            predicted, labels = logits.argmax(axis=1), rows.labels.indices[numbers]
            cells = (
                ["" if np.isnan(v) else f"{v:.6g}" for v in values]
                for values in tracker.add(neurons, predicted)
            )
            ids = (as_text(rows.data.name(number)) for number in numbers.tolist())
            file.write(csv_lines(zip(ids, predicted.tolist(), *cells, strict=True)))
            right += int((predicted == labels).sum())
            known += int((labels != UNKNOWN).sum())
            context.progress("Measuring coverage", int(numbers[-1]) + 1, len(rows.data))
    found: Step = {
        "growth": list((tracker.growth | {tracker.rows: tracker.measures()}).items()),
        "accuracy": right / known if known else None,
        "pooled": len(profile.likelihood.pooled_classes),
        "without DSA": tracker.rows - tracker.dsa.rows,
    }
    for name, buckets in (("LSA", tracker.lsa), ("DSA", tracker.dsa)):
        found[name] = {"start": buckets.start, "span": buckets.span, "beyond": buckets.beyond}
        found[f"{name} counts"] = buckets.counts
    return found


def _warn(
    classifier: StudiedModel, rows: LabelledDataset, found: Step, context: StudyContext
) -> None:
    context.warn(*rows.data.warnings())
    if found["accuracy"] is not None:
        classifier.doubt_if_poor(found["accuracy"])
    if count := found["pooled"]:
        context.warn(
            f"{count:,} of the classes had too few training rows for a density of their own "
            "shape, so LSA used one that is pooled over all classes."
        )
    if count := found["without DSA"]:
        context.warn(
            f"{count:,} rows have no DSA: in the training data, the model never predicted their "
            "class, or never another."
        )
    for name in ("LSA", "DSA"):
        if (count := found[name]["beyond"]) > _SHARE_TO_MENTION * found["growth"][-1][0]:
            context.warn(
                f"{count:,} rows lie beyond the last {name} bucket, and add no coverage; "
                f"raise --{name.lower()}-span."
            )
