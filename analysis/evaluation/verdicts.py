"""What the detector made of some rows, with the detail that `check` leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from ...detector.bundle.contents import Bundle
from ...detector.calibration import Scored
from ...detector.probe.statistics import LayerStatistics
from ...detector.tensors import Array


@dataclass(frozen=True)
class Verdicts:
    """The verdicts on some rows. Each array has one entry for each row."""

    prediction: Array
    score: Array
    """On a scale on which all classes have one threshold."""
    p_value: Array
    head: Array
    """The name of the head that scored highest, or of the range gate."""

    @staticmethod
    def of(statistics: LayerStatistics, bundle: Bundle) -> "Verdicts":
        scores, heads = bundle.scorer.score(statistics)
        rows, calibration = Scored(scores, statistics.logits.argmax(axis=1)), bundle.calibration
        return Verdicts(
            rows.classes, calibration.comparable(rows), calibration.p_values_of(rows), heads
        )

    @staticmethod
    def join(parts: Sequence["Verdicts"]) -> "Verdicts":
        columns = ([getattr(part, field.name) for part in parts] for field in fields(Verdicts))
        return Verdicts(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, rows: Array | slice) -> "Verdicts":
        return Verdicts(*(getattr(self, field.name)[rows] for field in fields(self)))
