"""Set a new threshold from fresh clean rows, without refitting the heads."""

from dataclasses import replace

import numpy as np

from ...detector.calibration import Calibration, rows_needed
from ...detector.detector import Detector, bundle_of, probe_of
from ...detector.errors import InputError
from ..data.dataset import Data, digests, distinct_rows, load_rows
from ..progress import Progress, silent
from .reader import Reader
from .report import share, threshold_report, threshold_warnings


def recalibrate(
    detector: Detector, data: Data, fpr: float | None = None, progress: Progress = silent
) -> Detector:
    """The old report is dropped, because its figures belong to the old threshold."""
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
    calibration = Calibration.of(scores, fpr)
    before = share(bundle.calibration.p_values(scores) <= detector.fpr)
    warnings = threshold_warnings(calibration)
    if before["interval"][0] > 3 * detector.fpr:
        warnings.append(
            f"The old threshold flagged {before['rate']:.1%} of these rows. If they hold attacks, "
            "the new one lets such attacks pass. If traffic has drifted, fit again."
        )
    report = {
        "rows": {"given": len(x), "calibration": len(fresh), "trained_the_heads": trained},
        "threshold": threshold_report(calibration),
        "flagged_before": before,
        "warnings": warnings,
    }
    return Detector(replace(bundle, calibration=calibration, report=report), probe)
