"""An attention mask that the data does not give is all ones: nothing here is padding."""

from collections.abc import Sequence

import numpy as np

from ...detector.batch import Batch
from ...detector.tensors import FREE, TensorSpec


def is_mask(name: str) -> bool:
    """Not any mask: in a padding mask, a one hides a sample."""
    return name.lower().endswith("attention_mask")


def with_masks(batch: Batch, inputs: Sequence[TensorSpec]) -> Batch:
    guarded, *rest = inputs
    sizes = zip(batch.x.shape[1:], guarded.row_shape, strict=True)
    length = max((size for size, declared in sizes if declared == FREE), default=batch.x.shape[-1])
    masks = {
        spec.name: np.ones(
            [len(batch), *(length if n == FREE else n for n in spec.row_shape)], spec.dtype
        )
        for spec in rest
        if spec.name not in batch.others
    }
    return Batch(batch.x, {**batch.others, **masks})
