"""Run many rows through a probe, with progress."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ...detector.calibration import Scored
from ...detector.errors import InputError
from ...detector.preprocessing.resizing import Framing
from ...detector.probe.run import Probe
from ...detector.probe.statistics import LayerStatistics
from ...detector.runtime.session import GraphError
from ...detector.scorer import Scorer
from ...detector.tensors import Array
from ...toolkit.data.dataset import Dataset
from ...toolkit.progress import Progress


def require_finite(finite: Array, data: Dataset, rows: Array) -> None:
    """`finite` says for each of `rows` whether the model's numbers were."""
    if not finite.all():
        raise InputError(
            f"the model computes NaN or infinity on row {data.name(int(rows[finite.argmin()]))}; "
            "check the data's scale, or drop such rows"
        )


@dataclass(frozen=True)
class ProbeReader:
    """Reads rows of a data set by number, and gives the probe's statistics of them."""

    data: Dataset
    probe: Probe
    progress: Progress

    def clean(self, stage: str, rows: Array) -> Iterator[LayerStatistics]:
        """A batch at a time, so that the caller can keep only what it needs."""
        done = 0
        for statistics in self._stream(stage, rows, lambda x: x):
            require_finite(statistics.finite, self.data, rows[done:])
            done += len(statistics)
            yield statistics

    def scored(self, scorer: Scorer, rows: Array, framings: Sequence[Framing]) -> list[Scored]:
        """Rows that set a threshold, under each framing."""
        found = []
        for framing in framings:
            stage = "Setting the threshold" + f" ({framing.describe()})" * self.data.resizes
            parts = replace(self, data=self.data.framed([framing])).clean(stage, rows)
            found.append(Scored.join(list(map(scorer.scored, parts))))
        return found

    def changed(self, stage: str, rows: Array, change: Callable[[Array], Array]) -> LayerStatistics:
        return LayerStatistics.join(list(self._stream(stage, rows, change)))

    def _stream(
        self, stage: str, rows: Array, change: Callable[[Array], Array]
    ) -> Iterator[LayerStatistics]:
        done = 0
        self.progress(stage, done, len(rows))
        for batch in self.data.batches(rows):
            try:
                statistics = self.probe.read(batch.holding(change(batch.x)))
            except GraphError as error:
                raise InputError(
                    f"the model cannot run on the batch that begins with row "
                    f"{self.data.name(int(rows[done]))}; mend or drop such rows ({error})"
                ) from error
            yield statistics
            done += len(batch)
            self.progress(stage, done, len(rows))
