"""Supply an attention mask that the model takes and the data lacks."""

from collections.abc import Sequence

import numpy as np

from ...detector.batch import Batch
from ...detector.tensors import FREE, TensorSpec


def is_mask(name: str) -> bool:
    """Other masks do not count, since in a padding mask a one hides a sample."""
    return name.lower().endswith("attention_mask")


def with_masks(batch: Batch, inputs: Sequence[TensorSpec]) -> Batch:
    """Add masks of ones, as long as the rows, since no part of a row is padding."""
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
