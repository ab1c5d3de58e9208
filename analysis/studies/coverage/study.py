"""`nccr study coverage`."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from ....detector.files import atomic_write
from ....toolkit.data.labels import UNKNOWN
from ....toolkit.data.readers.formats import Data
from ....toolkit.reports.csv_files import as_text, csv_lines
from ..common.cache import Step
from ..common.classifier import Classifier, open_classifier
from ..common.lab import Lab
from ..common.outcome import Outcome, tidy
from ..common.rows import Rows
from .options import CoverageOptions
from .page import sections
from .reference import Reference, reference_for
from .tally import Tally

_MARKS = frozenset(digit * 10**power for power in range(12) for digit in (1, 2, 5))
_SHARE_TO_MENTION = 0.05


def study_coverage(
    model: Path, data: Data, train: Data, criteria: CoverageOptions, lab: Lab
) -> Outcome:
    classifier, rows = open_classifier(model, data, lab)
    training = classifier.rows_of(train, "training")
    reference = reference_for(classifier, training, lab)
    if training.digest == rows.digest:
        lab.warn("The test set is the training set, so nothing in it can surprise the model.")
    key = [classifier, reference, rows, rows.labels.indices, criteria, _ids(rows)]
    listing = lab.cache.path("surprise", key, ".csv")
    if not listing.exists():
        lab.cache.path("coverage", key, ".npz").unlink(missing_ok=True)
    found = lab.cache.step(
        "coverage", key, lambda: _cover(classifier, reference, rows, criteria, listing, lab)
    )
    count, measures = found["growth"][-1]
    _warn(classifier, rows, found, lab)
    tables = {
        "coverage": tidy(measures, model=classifier.name),
        "growth": [r for size, at in found["growth"] for r in tidy(at, rows=size)],
    }
    accuracy = "" if found["accuracy"] is None else f" It is right on {found['accuracy']:.1%}."
    summary = (
        f"{classifier.name} has {sum(classifier.widths):,} neurons in {len(classifier.widths)} "
        f"hidden layers, and was run on {count:,} row{'s' * (count > 1)}.{accuracy}"
    )
    settings = {"model": str(model), "rows": count, **asdict(criteria), "seed": lab.seed}
    parts, files = sections(tables, found), {"surprise.csv": listing}
    return Outcome("coverage", summary, settings, tables, parts, lab.warnings, files)


def _ids(rows: Rows) -> list[str]:
    return [*map(rows.data.name, range(len(rows.data)))] if rows.data.has_names else []


def _cover(
    classifier: Classifier,
    reference: Reference,
    rows: Rows,
    criteria: CoverageOptions,
    listing: Path,
    lab: Lab,
) -> Step:
    tally, right, known = Tally(reference, criteria, marks=_MARKS), 0, 0
    with atomic_write(listing) as file:
        file.write(csv_lines([["id", "prediction", "lsa", "dsa"]]))
        for numbers, x in rows.stream():
            neurons, logits = classifier.read(x)
            predicted, labels = logits.argmax(axis=1), rows.labels.indices[numbers]
            cells = (
                ["" if np.isnan(v) else f"{v:.6g}" for v in values]
                for values in tally.add(neurons, predicted)
            )
            ids = (as_text(rows.data.name(number)) for number in numbers.tolist())
            file.write(csv_lines(zip(ids, predicted.tolist(), *cells, strict=True)))
            right += int((predicted == labels).sum())
            known += int((labels != UNKNOWN).sum())
            lab.progress("Measuring coverage", int(numbers[-1]) + 1, len(rows.data))
    found: Step = {
        "growth": list((tally.growth | {tally.rows: tally.measures()}).items()),
        "accuracy": right / known if known else None,
        "borrowing": len(reference.likelihood.borrowing),
        "without DSA": tally.rows - tally.dsa.rows,
    }
    for name, buckets in (("LSA", tally.lsa), ("DSA", tally.dsa)):
        found[name] = {"start": buckets.start, "span": buckets.span, "beyond": buckets.beyond}
        found[f"{name} counts"] = buckets.counts
    return found


def _warn(classifier: Classifier, rows: Rows, found: Step, lab: Lab) -> None:
    lab.warn(*rows.data.warnings())
    if found["accuracy"] is not None:
        classifier.doubt_if_poor(found["accuracy"])
    if count := found["borrowing"]:
        lab.warn(
            f"{count:,} of the classes had too few training rows for a density of their own "
            "shape, so LSA used one that is pooled over all classes."
        )
    if count := found["without DSA"]:
        lab.warn(
            f"{count:,} rows have no DSA: in the training data, the model never predicted their "
            "class, or never another."
        )
    for name in ("LSA", "DSA"):
        if (count := found[name]["beyond"]) > _SHARE_TO_MENTION * found["growth"][-1][0]:
            lab.warn(
                f"{count:,} rows lie beyond the last {name} bucket, and add no coverage; "
                f"raise --{name.lower()}-span."
            )
