"""The network that a scan trains where it is given no model, and a test that it has learnt."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.metrics import cohen_kappa_score

from ....detector.files import atomic_write
from ....detector.graph.load import Model, load_model
from ....detector.runtime.devices import choose
from ....detector.runtime.options import RuntimeOptions
from ....toolkit.data.dataset import Dataset, digests
from ....toolkit.data.labels import UNKNOWN, Labels
from ....toolkit.progress import Progress
from .. import tuning

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 2000
_EFFORTS = (0.25, 1)
"""Shares of the usual training. Most sets are learnt well enough at the first."""


class OwnNetwork:
    """A small network that is trained on the set itself.

    It is cached in `work`, under a hash of the rows, the labels and the seed.
    """

    def __init__(
        self,
        data: Dataset,
        labels: Labels,
        seed: int,
        work: Path,
        runtime: RuntimeOptions,
        progress: Progress,
    ) -> None:
        self._data, self._classes, self._seed = data, labels.indices, seed
        self._runtime, self._progress = runtime, progress
        digest = hashlib.sha256(f"{seed} ".encode() + labels.indices.tobytes())
        self._readable, self._digests = np.zeros(len(data), bool), np.zeros(len(data), "<u8")
        for rows, batch in data.scan():
            digest.update(rows.tobytes() + batch.x.tobytes())
            self._readable[rows], self._digests[rows] = True, digests(batch.x)
            progress("Reading the data", int(rows[-1]) + 1, len(data))
        self._stem = work / f"network-{digest.hexdigest()[:32]}"

    def model(self) -> Model:
        """The network, trained on every row so that it learns any backdoor."""

        def train() -> bytes:
            from .learner import learn

            target = choose(self._runtime.device)
            return learn(self._data, self._classes, self._seed, self._progress, target)

        return load_model(self._cached(".onnx", train))

    def doubts(self) -> list[str]:
        """A network can learn any labels by heart, so a second one is tested on unseen rows."""
        path = self._cached(".json", lambda: str(self._held_out_kappa()).encode())
        if (kappa := float(path.read_bytes())) > tuning.HELD_OUT_KAPPA:
            return []
        return [
            "The scan's network has not learnt the labels, so it could not have seen poison: on "
            f"rows held out, its answers agree with them at a kappa of {kappa:.2f}, where 0 is "
            f"chance and over {tuning.HELD_OUT_KAPPA} is needed. Check that the classes that were "
            "read are the right ones. If so, give a model that was trained on this set with "
            "--model."
        ]

    def _held_out_kappa(self) -> float:
        from .learner import held_out_answers

        rows = np.flatnonzero(self._readable & (self._classes != UNKNOWN))
        # Rows are held out by their digests, so that the copies of a row all fall on one side.
        distinct = np.unique(self._digests[rows])
        count = min(int(_HELD_OUT_SHARE * len(distinct)), _MOST_HELD_OUT)
        held_out = rows[np.isin(self._digests[rows], distinct[:count])]
        if not count:
            return 0
        target = choose(self._runtime.device)
        for effort in _EFFORTS:
            answers = held_out_answers(
                self._data, self._classes, held_out, effort, self._seed, self._progress, target
            )
            kappa = float(np.nan_to_num(cohen_kappa_score(self._classes[held_out], answers)))
            if kappa > tuning.HELD_OUT_KAPPA:
                break
        return kappa

    def _cached(self, suffix: str, make: Callable[[], bytes]) -> Path:
        path = self._stem.with_suffix(suffix)
        if not path.exists():
            content = make()
            for stale in path.parent.glob(f"network-{'[0-9a-f]' * 32}{suffix}"):
                stale.unlink()
            with atomic_write(path) as file:
                file.write(content)
        return path
