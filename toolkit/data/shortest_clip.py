"""Find the shortest clip that a model can take, so that shorter files can be left out."""

from bisect import bisect_left
from collections.abc import Sequence

from ...detector.batch import Batch
from ...detector.probe.run import Probe
from ...detector.runtime.session import GraphError
from ...detector.tensors import FREE, TensorSpec, fit_to
from .masks import is_mask, with_masks


def fewest_values(probe: Probe, inputs: Sequence[TensorSpec], row: Batch) -> int:
    """`row` is one that the model takes. 0 unless the model leaves just its length open."""
    declared = inputs[0].row_shape
    if declared.count(FREE) != 1 or not all(is_mask(spec.name) for spec in inputs[1:]):
        return 0
    longest = row.x.shape[1 + declared.index(FREE)]

    def takes(length: int) -> bool:
        x = fit_to(row.x, tuple(length if size == FREE else size for size in declared))
        try:
            statistics = probe.read(with_masks(Batch(x), inputs))
        except GraphError:
            return False
        return bool(statistics.finite.all())

    return int(row.x.size // longest * bisect_left(range(longest), True, lo=1, key=takes))
