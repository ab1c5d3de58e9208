"""Set a new threshold from fresh clean rows, without refitting the heads."""

from dataclasses import dataclass, replace
from math import inf
from warnings import warn

import numpy as np

from ...detector.bundle.contents import Bundle
from ...detector.calibration import Calibration, Scored, rows_needed
from ...detector.detector import Detector, bundle_of, probe_of
from ...detector.errors import InputError
from ...detector.tensors import Array
from ...toolkit.data.dataset import Dataset, Distinct
from ...toolkit.data.opening import open_for_bundle
from ...toolkit.data.readers.formats import Data
from ...toolkit.data.splits import EVERY_ROW, Selection
from ...toolkit.lists import first_few
from ...toolkit.progress import Progress, silent
from ...toolkit.shares import FEWEST_FOR_A_SHARE
from .outliers import find_outliers
from .reader import ProbeReader
from .report import WORST_CLASS, Report, caught_share, share, threshold_report, threshold_warnings
from .tables.report import FEW_ROWS, rare_class_warnings
from .thresholds import calibrate, calibrate_each_class

_MAX_DRIFT, _NOTABLE_LOSS = 0.25, 0.1
_DRIFT, _LOSS = "The earlier threshold", "The new threshold"
_ROWS_TO_NAME = 10


@dataclass(frozen=True)
class _FreshRows:
    """The distinct rows that did not train the heads."""

    numbers: Array
    digests: Array
    scored: Scored
    trained: int
    """How many others did train them."""
    ranges: str
    """Their range beside the fitted data's, for messages."""


def recalibrate(
    detector: Detector,
    data: Data,
    fpr: float | None = None,
    progress: Progress = silent,
    selection: Selection = EVERY_ROW,
    *,
    keep_outliers: bool = False,
) -> Detector:
    """The old report's figures are dropped, because they belong to the old threshold."""
    bundle, probe = bundle_of(detector), probe_of(detector)
    earlier, fpr = bundle.calibration, detector.fpr if fpr is None else fpr
    rows_needed(fpr)
    dataset = open_for_bundle(detector, data, selection.to("held out"))
    fresh = _read(detector, dataset, progress)
    _require_enough(len(fresh.numbers), fpr, dataset, trained=fresh.trained)
    before = share(earlier.flags(fresh.scored))
    surely_flagged = before["interval"][0]
    if surely_flagged > detector.fpr + _MAX_DRIFT:
        raise InputError(
            f"the bundle flags {before['rate']:.0%} of these rows, and a threshold set on them "
            f"would let attacks pass; check their preprocessing ({fresh.ranges}), or fit again "
            "if traffic has changed this much"
        )

    # As many as at fit. Heads that never saw the others would need a far higher threshold.
    others = dataset.client_framings[1 : bundle.recipe.get("framings", 1)]
    reader = ProbeReader(dataset, probe, progress)
    framings = [fresh.scored, *reader.scored(bundle.scorer, fresh.numbers, others)]
    kept = np.ones(len(fresh.numbers), bool)
    if not keep_outliers:
        attacks = list(bundle.attacks.values())
        kept = ~np.any([find_outliers(each, earlier, attacks, fpr) for each in framings], axis=0)
    outliers = [dataset.name(row) for row in fresh.numbers[~kept].tolist()]
    _require_enough(int(kept.sum()), fpr, dataset, trained=fresh.trained, outliers=len(outliers))
    if bundle.table:
        calibration = calibrate_each_class(fresh.scored[kept], fpr, earlier)
    else:
        calibration = calibrate([each[kept] for each in framings], fpr, earlier)

    detection = _detection(bundle, calibration)
    warnings = [*_standing_warnings(bundle), *threshold_warnings(calibration), *_losses(detection)]
    if bundle.table:
        warnings += rare_class_warnings(fresh.scored[kept], calibration, bundle.class_names)
    if share(earlier.flags(fresh.scored[kept]))["interval"][0] > 3 * detector.fpr:
        warnings.append(
            f"{_DRIFT} flagged {before['rate']:.1%} of the calibration rows. If they hold attacks, "
            "this one lets such attacks pass. If traffic has drifted, fit again."
        )
    sizes = {"calibration": int(kept.sum()), "trained_the_heads": fresh.trained}
    report = {
        "rows": {"given": len(dataset), **sizes},
        "notes": dataset.notes,
        "outliers": outliers,
        "threshold": threshold_report(calibration, len(framings), bundle.class_names),
        "flagged_before": before,
        "detection": detection,
        "warnings": warnings,
    }
    for note in (*dataset.warnings(), *_left_out(outliers)):
        warn(note, stacklevel=2)
    rows = np.sort(fresh.digests)
    renewed = replace(bundle, calibration=calibration, calibrated_on=rows, report=report)
    return Detector(renewed, probe.runtime)


def _read(detector: Detector, dataset: Dataset, progress: Progress) -> _FreshRows:
    bundle, seen = bundle_of(detector), Distinct()
    numbers, used, parts = [np.zeros(0, int)], [np.zeros(0, "<u8")], []
    trained, lowest, highest = 0, inf, -inf
    for rows, batch in dataset.scan():
        hashes = dataset.digests(batch)
        new, known = seen.new(hashes), np.isin(hashes, bundle.trained_on)
        trained += int(np.count_nonzero(new & known))
        if (fresh := new & ~known).any():
            numbers.append(rows[fresh])
            used.append(hashes[fresh])
            statistics = probe_of(detector).read(batch[fresh])
            parts.append(bundle.scorer.scored(statistics))
            lowest = min(lowest, float(statistics.lowest.min()))
            highest = max(highest, float(statistics.highest.max()))
        progress("Scoring clean rows", int(rows[-1]) + 1, len(dataset))
    ranges = bundle.scorer.gate.compare(lowest, highest)
    return _FreshRows(
        np.concatenate(numbers), np.concatenate(used), Scored.join(parts), trained, ranges
    )


def _require_enough(
    count: int, fpr: float, dataset: Dataset, *, trained: int, outliers: int = 0
) -> None:
    if count >= (needed := rows_needed(fpr)):
        return
    besides = [f"{trained} that trained the heads"] * bool(trained)
    besides += [f"{outliers} that look like attacks"] * bool(outliers)
    raise InputError(
        f"too few rows: a false-alarm rate of {fpr:g} needs at least {needed} distinct rows, "
        f"and the data has {count}"
        + (f" besides {' and '.join(besides)}" if besides else "")
        + "; give more fresh clean rows, or raise --fpr"
        + (f". Left out: {dataset.skipped_text()}" if dataset.skipped else "")
    )


def _detection(bundle: Bundle, calibration: Calibration) -> list[Report]:
    """What each threshold catches of the attacks that `fit` held out."""
    return [
        {
            "name": name,
            "before": caught_share(bundle.calibration.flags(attacked)),
            "caught": caught_share(calibration.flags(attacked)),
        }
        for name, attacked in bundle.attacks.items()
    ]


def _losses(detection: list[Report]) -> list[str]:
    lost = []
    for each in detection:
        before, after = each["before"], each["caught"]
        if before["count"] - after["count"] >= _NOTABLE_LOSS * max(
            after["rows"], FEWEST_FOR_A_SHARE
        ):
            lost.append(
                f"{each['name']} from {before['count']} to {after['count']} of {after['rows']}"
            )
    return [f"{_LOSS} catches fewer of fit's attacks: {'; '.join(lost)}."] * bool(lost)


def _left_out(outliers: list[str]) -> list[str]:
    if not outliers:
        return []
    named = first_few(outliers, _ROWS_TO_NAME)
    return [
        f"Rows that score like attacks did not set the threshold ({len(outliers):,}): {named}. "
        "Look at them. If they are harmless, and such rows must pass, give --keep-outliers."
    ]


def _standing_warnings(bundle: Bundle) -> list[str]:
    """Those about the model and the heads, which a new threshold does not mend."""
    outdated = (_DRIFT, _LOSS, WORST_CLASS, FEW_ROWS, *threshold_warnings(bundle.calibration))
    return [warning for warning in bundle.report["warnings"] if not warning.startswith(outdated)]
