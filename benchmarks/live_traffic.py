"""What `nccr calibrate` makes of traffic that holds attacks, or has drifted."""

import argparse
import warnings
from pathlib import Path

import numpy as np

import nccr
from benchmarks.images import load_images
from benchmarks.store import Store
from benchmarks.tables import Table, markdown
from nccr.detector.batch import Batch
from nccr.detector.calibration import Scored
from nccr.detector.detector import bundle_of, probe_of
from nccr.detector.tensors import Array
from nccr.training.fitting.outliers import find_outliers
from nccr.training.fitting.thresholds import calibrate

_FITTED, _FRESH = slice(0, 4000), slice(6000, 8000)
_DRAWS, _NOISE = 200, 2 / 255
_TRAFFIC = ((270, 0), (270, 2), (270, 4), (270, 14), (270, 60), (1000, 0), (1000, 15))
"""Clean rows, and attacks among them."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("material", type=Path, help="the folder that holds data/ and models/")
    parser.add_argument("--cache", type=Path, default=Path(__file__).parent / "cache")
    arguments = parser.parse_args()
    x, y = load_images(arguments.material / "data" / "cifar10-test.npz")
    model = arguments.material / "models" / "cifar10-resnet20.onnx"
    with warnings.catch_warnings(action="ignore"):
        path = Store(arguments.cache / "live-traffic").file(
            "resnet20.nccr",
            lambda path: nccr.fit(model, (x[_FITTED], y[_FITTED]), seed=0).save(path),
        )
    print(markdown(table_of(nccr.load(path), x[_FRESH])))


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
    main()
