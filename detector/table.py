"""What a bundle knows of a table's columns, and which of them made a row be flagged."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .batch import Batch
from .tensors import Array

_MOST_TRIED, _MOST_NAMED = 32, 3
_SHARE_OF_THE_BEST = 1 / 3
"""A further column is named if it lowers the score by this share of what the first one does."""
_HIGHEST_SCORE = 1e6


@dataclass(frozen=True)
class TableColumns:
    """The guarded columns. Each array has them on its last axis."""

    names: Array
    means: Array
    spreads: Array
    """Their standard deviations."""
    lowest: Array
    highest: Array
    is_whole: Array
    is_category: Array
    """Such a column lies among the numbers, but takes no noise and is never attacked."""
    class_means: Array
    """[classes, columns], by the model's answer."""
    class_medians: Array
    residuals: Array
    """[columns, columns]: from a row less its class's mean, each value less its prediction."""

    def on_grid(self, values: Array) -> Array:
        """The nearest values that the columns have been seen to take."""
        return np.where(self.is_whole, values.round(), values).clip(self.lowest, self.highest)

    def behind_flag(
        self, row: Batch, prediction: int, scores_of: Callable[[Batch], Array]
    ) -> tuple[str, ...]:
        """The columns whose return to an ordinary value lowers a row's score most, best first.

        Each is given its class's median, and then the value that the other columns predict.
        """
        x = row.x[0].astype(np.float64)
        with np.errstate(all="ignore"):
            surprise = np.nan_to_num((x - self.class_means[prediction]) @ self.residuals)
            oddness = np.abs(surprise) / self.spreads
        tried = np.argsort(-oddness, kind="stable")
        tried = tried[~self.is_category[tried]][:_MOST_TRIED]
        ordinary = self.on_grid(np.stack([self.class_medians[prediction], x - surprise]))
        changed = np.where(tried[:, None] == np.arange(len(x)), ordinary[:, None], x)
        values = np.vstack([x, *changed]).astype(row.x.dtype)
        scores = scores_of(row[np.zeros(len(values), int)].holding(values))
        scores = np.nan_to_num(scores, nan=_HIGHEST_SCORE, posinf=_HIGHEST_SCORE)
        gains = scores[0] - scores[1:].reshape(2, -1).min(axis=0)
        if gains.max() <= 0:  # No one column helps, as when several are far out of range.
            gains = oddness[tried]
        best = np.argsort(-gains, kind="stable")[:_MOST_NAMED]
        named = tried[best[gains[best] >= _SHARE_OF_THE_BEST * gains[best[0]]]]
        return tuple(self.names[named].tolist())
