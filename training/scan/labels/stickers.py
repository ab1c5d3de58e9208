"""Find a patch that some pictures share, wherever it lies in each."""

from collections.abc import Sequence
from math import isqrt

import numpy as np
import scipy

from ....detector.tensors import Array
from ..clustering.population import unit_length

Box = tuple[float, float, float, float]
"""Left, top, width and height, as shares of a picture's."""

_WIDTH, _ROWS_FOR_WHITENING = 256, 64
_SOURCES, _MOST_COMPARED, _MOST_REFERENCES = 16, 40, 96
_FOLDS, _EXEMPLARS = 6, 8


class StickerDetector:
    """Scores a picture by how well some part of it matches a few exemplars.

    Those are the patches of the suspected pictures that best match a patch in each of the other
    suspected pictures, compared with how well they match a patch in any picture.
    """

    def __init__(self, patches: Sequence[Array], suspected: Array, usual: Array) -> None:
        """Each picture has [cells, features]. `usual` masks those that lack the sticker."""
        references = np.random.default_rng(0).permutation(np.flatnonzero(usual))
        references = references[:_MOST_REFERENCES]
        # Each cell has a mean of its own, since the encoder adds a code for its place.
        self._mean: Array = np.array([patches[row] for row in references], np.float32).mean(axis=0)
        cells = np.concatenate(
            [patches[row] - self._mean for row in references[:_ROWS_FOR_WHITENING]]
        )
        variances, axes = (part[..., -_WIDTH:] for part in np.linalg.eigh(cells.T @ cells))
        self._whitening = axes / np.sqrt(np.maximum(variances, 1e-4 * variances[-1] + 1e-12))

        compared = np.flatnonzero(suspected)[:_MOST_COMPARED]
        candidates = np.concatenate([self._unit(patches[row]) for row in compared[:_SOURCES]])
        owners = np.repeat(compared[:_SOURCES], len(self._mean))
        by_chance, found = (
            np.stack([self._matches(patches[row], candidates) for row in rows])
            for rows in (references, compared)
        )

        def chosen(fold: int) -> tuple[Array, Array, Array]:
            """Exemplars that owe nothing to this fold, with their matches' mean and spread."""
            others, own = by_chance[references % _FOLDS != fold], compared % _FOLDS != fold
            mean, spread = others.mean(axis=0), others.std(axis=0) + 1e-3
            gains = ((found - mean) / spread - 1).clip(0) * (compared[:, None] != owners)
            ranks = np.where(owners % _FOLDS != fold, gains[own].sum(axis=0), -1)
            best = np.argsort(-ranks)[:_EXEMPLARS]
            return candidates[best], mean[best], spread[best]

        folds = [chosen(fold) for fold in range(_FOLDS)]
        self.held_out = np.array(
            [self._score(each, *folds[row % _FOLDS]) for row, each in enumerate(patches)]
        )
        """The score of each of those pictures, by exemplars that were chosen without it."""
        self._exemplars = chosen(-1)

    def score(self, patches: Array) -> float:
        return self._score(patches, *self._exemplars)

    def place(self, patches: Array) -> Box:
        side, (down, across) = isqrt(len(patches)), self._region(patches)
        box = across.start, down.start, across.stop - across.start, down.stop - down.start
        left, top, width, height = (cells / side for cells in box)
        return left, top, width, height

    def offsets(self, pictures: Sequence[Array]) -> Array:
        """[pictures, 2]: how far each match lies from the middle, as shares of the picture."""
        boxes = np.array([self.place(patches) for patches in pictures])
        return np.asarray(boxes[:, :2] + boxes[:, 2:] / 2 - 0.5)

    def is_confined(self, patches: Array) -> bool:
        """Whether the picture loses most of its score without the match and the cells near it."""
        side = isqrt(len(patches))
        outside, near = np.ones((side, side), bool), side // 5
        down, across = (slice(max(s.start - near, 0), s.stop + near) for s in self._region(patches))
        outside[down, across] = False
        rest = np.where(outside.reshape(-1, 1), patches, self._mean)
        return bool(outside.mean() > 1 / 3 and self.score(rest) < self.score(patches) / 2)

    def _region(self, patches: Array) -> tuple[slice, ...]:
        """The cells around the best match that match nearly as well."""
        match = (self._unit(patches) @ self._exemplars[0].T).max(axis=1)
        high = match >= (match.max() + np.median(match)) / 2
        regions, _ = scipy.ndimage.label(high.reshape(isqrt(len(match)), -1))
        return tuple(scipy.ndimage.find_objects(regions)[regions.flat[match.argmax()] - 1])

    def _score(self, patches: Array, exemplars: Array, mean: Array, spread: Array) -> float:
        return float(np.mean((self._matches(patches, exemplars) - mean) / spread))

    def _matches(self, patches: Array, exemplars: Array) -> Array:
        best: Array = (self._unit(patches) @ exemplars.T).max(axis=0)
        return best

    def _unit(self, patches: Array) -> Array:
        return unit_length((patches - self._mean) @ self._whitening)
