"""Set a new threshold from fresh clean rows, without refitting the heads."""

from dataclasses import replace

import numpy as np

from ...detector.bundle.contents import Bundle
from ...detector.calibration import Calibration, rows_needed
from ...detector.detector import Detector, bundle_of, probe_of
from ...detector.errors import InputError
from ..data.dataset import Data, digests, distinct_rows, load_rows
from ..progress import Progress, silent
from .reader import Reader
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
    x, _ = load_rows(data, bundle.probe.anatomy.input)
    row_digests = digests(x)
    distinct = distinct_rows(row_digests)
    # The heads score their own training rows low, which would set the threshold too low.
    fresh = distinct[~np.isin(row_digests[distinct], bundle.trained_on)]
    trained = len(distinct) - len(fresh)
    if len(fresh) < needed:
        aside = f" besides {trained} that trained the heads" if trained else ""
        raise InputError(
            f"too few rows: a false-alarm rate of {fpr:g} needs at least {needed} distinct rows, "
            f"and the data has {len(fresh)}{aside}; give more clean rows or a higher --fpr"
        )

    scores, _ = bundle.scorer.score(Reader(probe, progress).read("Scoring clean rows", x[fresh]))
    before = share(bundle.calibration.p_values(scores) <= detector.fpr)
    surely_flagged = before["interval"][0]
    if surely_flagged > detector.fpr + _MAX_DRIFT:
        raise InputError(
            f"the bundle flags {before['rate']:.0%} of these rows, and a threshold set on them "
            f"would let attacks pass; check their preprocessing ({bundle.scorer.gate.compare(x)}), "
            "or fit again if traffic has changed this much"
        )
    calibration = Calibration.of(scores, fpr)
    warnings = _standing_warnings(bundle) + threshold_warnings(calibration)
    if surely_flagged > 3 * detector.fpr:
        warnings.append(
            f"{_DRIFT} flagged {before['rate']:.1%} of the calibration rows. If they hold attacks, "
            "this one lets such attacks pass. If traffic has drifted, fit again."
        )
    report = {
        "rows": {"given": len(x), "calibration": len(fresh), "trained_the_heads": trained},
        "threshold": threshold_report(calibration),
        "flagged_before": before,
        "warnings": warnings,
    }
    return Detector(replace(bundle, calibration=calibration, report=report), probe)


def _standing_warnings(bundle: Bundle) -> list[str]:
    """Those about the model and the heads, which a new threshold does not mend."""
    outdated = (_DRIFT, *threshold_warnings(bundle.calibration))
    return [warning for warning in bundle.report["warnings"] if not warning.startswith(outdated)]
