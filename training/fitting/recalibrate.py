"""Set a new threshold from fresh clean rows, without refitting the heads."""

from dataclasses import replace
from math import inf
from warnings import warn

import numpy as np

from ...detector.bundle.contents import Bundle
from ...detector.calibration import Calibration, rows_needed
from ...detector.detector import Detector, bundle_of, probe_of
from ...detector.errors import InputError
from ..checking import open_for
from ..data.dataset import Distinct, digests
from ..data.formats import Data
from ..progress import Progress, silent
from .report import share, threshold_report, threshold_warnings

_MAX_DRIFT = 0.25
_DRIFT = "The earlier threshold"


def recalibrate(
    detector: Detector, data: Data, fpr: float | None = None, progress: Progress = silent
) -> Detector:
    """The old report's figures are dropped, because they belong to the old threshold."""
    bundle, probe = bundle_of(detector), probe_of(detector)
    fpr = detector.fpr if fpr is None else fpr
    needed = rows_needed(fpr)
    dataset = open_for(detector, data)
    scores: list[float] = []
    used = []
    seen, trained, lowest, highest = Distinct(), 0, inf, -inf
    for rows, batch in dataset.scan():
        hashes = digests(batch.x)
        new, known = seen.new(hashes), np.isin(hashes, bundle.trained_on)
        trained += int(np.count_nonzero(new & known))
        if (fresh := new & ~known).any():
            used.append(hashes[fresh])
            readings = probe.read(batch[fresh])
            scores += bundle.scorer.score(readings)[0]
            lowest = min(lowest, float(readings.lowest.min()))
            highest = max(highest, float(readings.highest.max()))
        progress("Scoring clean rows", int(rows[-1]) + 1, len(dataset))
    if len(scores) < needed:
        raise InputError(
            f"too few rows: a false-alarm rate of {fpr:g} needs at least {needed} distinct rows, "
            f"and the data has {len(scores)}"
            + (f" besides {trained} that trained the heads" if trained else "")
            + "; give more fresh clean rows, or raise --fpr"
            + (f". Left out: {dataset.skipped_text()}" if dataset.skipped else "")
        )

    before = share(bundle.calibration.p_values(scores) <= detector.fpr)
    surely_flagged = before["interval"][0]
    if surely_flagged > detector.fpr + _MAX_DRIFT:
        raise InputError(
            f"the bundle flags {before['rate']:.0%} of these rows, and a threshold set on them "
            f"would let attacks pass; check their preprocessing "
            f"({bundle.scorer.gate.compare(lowest, highest)}), or fit again if traffic has "
            "changed this much"
        )
    calibration = Calibration.of(scores, fpr)
    warnings = _standing_warnings(bundle) + threshold_warnings(calibration)
    if surely_flagged > 3 * detector.fpr:
        warnings.append(
            f"{_DRIFT} flagged {before['rate']:.1%} of the calibration rows. If they hold attacks, "
            "this one lets such attacks pass. If traffic has drifted, fit again."
        )
    report = {
        "rows": {"given": len(dataset), "calibration": len(scores), "trained_the_heads": trained},
        "threshold": threshold_report(calibration),
        "flagged_before": before,
        "warnings": warnings,
    }
    for note in dataset.warnings():
        warn(note, stacklevel=2)
    rows = np.sort(np.concatenate(used))
    renewed = replace(bundle, calibration=calibration, calibrated_on=rows, report=report)
    return Detector(renewed, probe)


def _standing_warnings(bundle: Bundle) -> list[str]:
    """Those about the model and the heads, which a new threshold does not mend."""
    outdated = (_DRIFT, *threshold_warnings(bundle.calibration))
    return [warning for warning in bundle.report["warnings"] if not warning.startswith(outdated)]
