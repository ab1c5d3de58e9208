"""How many rows go into one call of a graph."""

from dataclasses import dataclass

import numpy as np

from ..batch import Batch
from ..runtime.session import Session
from ..tensors import FREE
from .model_spec import ModelSpec

# A CPU is fastest while a call's activations fit its cache. A GPU needs more to keep it busy.
_CPU_VALUES, _GPU_VALUES = 2**15, 2**22
_MOST_ROWS = 64


def has_fixed_shapes(model_spec: ModelSpec) -> bool:
    """Whether the number of rows decides every tensor's size in bytes."""
    specs = (*model_spec.inputs, *model_spec.outputs)
    return all(FREE not in s.row_shape and np.dtype(s.dtype).kind in "biuf" for s in specs)


@dataclass(frozen=True)
class Calls:
    """The default is one row for each call."""

    values: int = 0
    bucketed: bool = False
    """Only a few numbers of rows are used, so that each can have its buffers and be warmed."""

    @staticmethod
    def batched_on(session: Session) -> "Calls":
        return Calls(_GPU_VALUES if session.target.is_gpu else _CPU_VALUES, session.keeps_buffers)

    def parts(self, batch: Batch) -> list[Batch]:
        rows, step = len(batch), self._most_rows(batch)
        return [batch] if rows <= step else [batch[i : i + step] for i in range(0, rows, step)]

    def padded(self, part: Batch) -> Batch:
        """Filled up to the next bucket, with its own last row."""
        if not self.bucketed:
            return part
        rows = len(part)
        size = min(1 << (rows - 1).bit_length(), self._most_rows(part))
        return part if size == rows else part[np.minimum(np.arange(size), rows - 1)]

    def warm_ups(self, row: Batch) -> list[Batch]:
        """One batch for each bucket.

        The largest is first, so that a device that is too small is found at once. The smallest
        is next, since TensorRT builds anew for each size outside the range that it has seen.
        """
        most = self._most_rows(row) if self.bucketed else 1
        sizes = [most, *(2**power for power in range((most - 1).bit_length()))]
        return [row[np.zeros(size, int)] for size in sizes]

    def _most_rows(self, batch: Batch) -> int:
        return max(min(self.values * len(batch) // batch.x.size, _MOST_ROWS), 1)
