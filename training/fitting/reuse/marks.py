"""Let the heads learn from the rows that a reviewer marked. None of them sets the threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ....detector.errors import InputError
from ....detector.graph.symbols import Symbol
from ....detector.probe.run import Probe
from ....detector.probe.statistics import LayerStatistics
from ....detector.quarantined import MARK_FOLDERS
from ....detector.range_gate import RangeGate
from ....detector.tensors import Array
from ....toolkit.data.dataset import Dataset, Distinct
from ....toolkit.data.readers.quarantine import find_model_folder, row_names
from ....toolkit.data.readers.sources import QuarantineSource
from ....toolkit.progress import Progress
from ..preparation import FitSetup
from ..reader import ProbeReader
from ..report import Judge, Report

MOST_ROWS = 1000
"""Of each mark. They are drawn at random."""
_SHARE, _MOST_REPEATS = 0.2, 20
"""A few marked rows are repeated, towards this share of the examples that they join."""


def marked_folders(quarantine: Path) -> dict[str, QuarantineSource]:
    home = find_model_folder(quarantine)
    listed = {mark: row_names(home / folder) for mark, folder in MARK_FOLDERS.items()}
    if not any(listed.values()):
        raise InputError(f"no row of {quarantine} is marked; mark some with nccr review first")
    return {
        mark: QuarantineSource(home / MARK_FOLDERS[mark], names)
        for mark, names in listed.items()
        if names
    }


@dataclass(frozen=True)
class _Chosen:
    data: Dataset
    rows: Array
    digests: Array


class ReviewedRows:
    """The marked rows that this fit can learn from, by their mark."""

    def __init__(
        self, folders: Mapping[str, QuarantineSource], setup: FitSetup, rng: np.random.Generator
    ) -> None:
        self.warnings: list[str] = []
        self._statistics: dict[str, LayerStatistics] = {}
        self._chosen = {mark: self._choose(each, setup, rng) for mark, each in folders.items()}

    @property
    def digests(self) -> list[Array]:
        return [chosen.digests for chosen in self._chosen.values()]

    def read(self, probe: Probe, progress: Progress) -> None:
        for mark, chosen in self._chosen.items():
            if len(chosen.rows):
                reader = ProbeReader(chosen.data, probe, progress)
                found = reader.changed(f"Probing rows marked {mark}", chosen.rows, lambda x: x)
                self._statistics[mark] = found[found.finite]

    def beside(self, mark: str, others: Sequence[LayerStatistics]) -> list[LayerStatistics]:
        """The rows with this mark, as examples that join these others."""
        if not (own := self._statistics.get(mark)):
            return []
        repeats = round(_SHARE * sum(map(len, others)) / len(own))
        return [own] * min(max(repeats, 1), _MOST_REPEATS)

    def report(self, judge: Judge) -> Report | None:
        return {mark: judge.flagged(own) for mark, own in self._statistics.items()} or None

    def _choose(
        self, source: QuarantineSource, setup: FitSetup, rng: np.random.Generator
    ) -> _Chosen:
        """A row that the data has too stays in its part there, which keeps that a fair sample."""
        data = Dataset(source, setup.data.inputs, setup.data.preprocessing)
        parts, seen, outside = setup.digests, Distinct(), 0
        seen.new(np.concatenate([parts.tuning, parts.calibration, parts.held_out]))
        kept, digests = [np.zeros(0, int)], [np.zeros(0, "<u8")]
        try:
            for rows, batch in data.scan(rng.permutation(len(data))[:MOST_ROWS]):
                hashes, within = data.digests(batch), _is_within(setup.gate, batch.x)
                usable = seen.new(hashes) & within
                kept.append(rows[usable])
                digests.append(hashes[usable])
                outside += int((~within).sum())
        except InputError as error:
            raise InputError(f"--reviewed {source.folder}: {error}") from error
        self.warnings += data.warnings()
        if outside:
            self.warnings.append(
                f"{outside:,} rows of {source.folder.name} are out of the data's range, so they "
                "teach nothing and stay flagged. If they are harmless, mend their preprocessing."
            )
        return _Chosen(data, np.concatenate(kept), np.concatenate(digests))


def _is_within(gate: RangeGate, x: Array) -> Array:
    flat = x.reshape(len(x), -1).astype(np.float32)
    ends = (Symbol.rows(end[:, None]) for end in (flat.min(axis=1), flat.max(axis=1)))
    return np.asarray(gate.excess(*ends).numpy()[:, 0] == 0)
