"""What `nccr calibrate` makes of traffic that holds attacks, or has drifted."""

from pathlib import Path

import numpy as np

import nccr
from benchmarks.detection.bundles import bundle_path
from benchmarks.subjects.catalogue import Catalogue
from benchmarks.tables import Table, Tables, fill_page
from nccr.detector.batch import Batch
from nccr.detector.calibration import Scored
from nccr.detector.detector import bundle_of, probe_of
from nccr.detector.tensors import Array
from nccr.training.fitting.outliers import find_outliers
from nccr.training.fitting.thresholds import calibrate

_FRESH = slice(2000, 4000)
_DRAWS, _NOISE = 200, 2 / 255
_TRAFFIC = ((270, 0), (270, 2), (270, 4), (270, 14), (270, 60), (1000, 0), (1000, 15))
"""Clean rows, and attacks among them."""


def tables_of(material: Path, cache: Path) -> Tables:
    def table() -> Table:
        subject = Catalogue(material, cache).resnet()
        return table_of(nccr.load(bundle_path(subject, cache)), subject.judged[0][_FRESH])

    return {"attacks": table}


def table_of(detector: nccr.Detector, x: Array) -> Table:
    """Each draw calibrates on some of the rows and attacks, and is judged on the others.

    The attacks are those that `fit` held out. The bundle is given half of them to know.
    """
    bundle, rng = bundle_of(detector), np.random.default_rng(0)
    noisy = ((x + rng.normal(0, _NOISE, x.shape)).clip(0, 1) * 255).round().astype(np.float32) / 255
    usual, drifted = (bundle.scorer.scored(probe_of(detector).read(Batch(v))) for v in (x, noisy))
    attacks, earlier = Scored.join(list(bundle.attacks.values())), bundle.calibration

    def draw(clean: Scored, rows: int, added: int) -> list[float]:
        seen, unseen = (clean[part] for part in np.split(rng.permutation(len(clean)), [rows]))
        cuts = [len(attacks) // 2, len(attacks) // 2 + added]
        known, mixed, rest = (attacks[p] for p in np.split(rng.permutation(len(attacks)), cuts))
        traffic = Scored.join([seen, mixed])
        kept = traffic[~find_outliers(traffic, earlier, [known], earlier.fpr)]
        each = (earlier, calibrate([traffic], earlier.fpr), calibrate([kept], earlier.fpr))
        return [float(one.flags(judged).mean()) for one in each for judged in (unseen, rest)]

    table: Table = [["Traffic", "Before", "With `--keep-outliers`", "By default"]]
    cases = [(f"{n:,} clean, {k} attacks", usual, n, k) for n, k in _TRAFFIC]
    cases += [(f"{n:,} clean with noise of 2/255", drifted, n, 0) for n in (270, 1000)]
    for name, clean, rows, added in cases:
        means = np.mean([draw(clean, rows, added) for _ in range(_DRAWS)], axis=0).reshape(-1, 2)
        table.append([name, *(f"{alarms:.1%}; {caught:.0%}" for alarms, caught in means)])
    return table


if __name__ == "__main__":
    fill_page("docs/results/calibration.md", __doc__, tables_of)
