"""Write the golden bundle of the current format: `python -m tests.golden.make`.

Run it once for each new format version. The files of earlier versions never change.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import nccr
from nccr.detector.bundle.archive import FORMAT_VERSION
from nccr.detector.detector import bundle_of
from tests.support.digits import FIT_ROWS, UNSEEN_ROWS, digits, digits_model, network, plain_pgd
from tests.support.graphs import saved


def main():
    path = Path(__file__).with_name(f"format-{FORMAT_VERSION}.nccr")
    if path.exists():
        sys.exit(f"{path} exists, and a golden bundle never changes")
    x, y = digits()
    with tempfile.TemporaryDirectory() as folder:
        model = saved(digits_model(), Path(folder))
        fit = partial(nccr.fit, model, (x[FIT_ROWS], y[FIT_ROWS]), fpr=0.05, fast=True)
        # The first in which a class has a threshold of its own.
        detector = next(
            d for d in (fit(seed=n) for n in range(20)) if bundle_of(d).calibration.by_class
        )
    detector.save(path)

    x, y = x[UNSEEN_ROWS], y[UNSEEN_ROWS]
    rows = np.concatenate(
        [
            x[:60],
            plain_pgd(network(), x[:30], y[:30], 0.15),
            np.minimum(x[:30] * 4, 1.4),
            x[:4] * 255,
        ]
    )
    rows = rows[np.abs(detector.check(rows).p_value - detector.fpr) > 0.02]
    result = detector.check(rows)
    columns = {
        name: getattr(result, name)
        for name in ("prediction", "flagged", "p_value", "reason", "second_opinion")
    }
    np.savez_compressed(path.with_suffix(".npz"), x=rows, **result.outputs, **columns)


if __name__ == "__main__":
    main()
