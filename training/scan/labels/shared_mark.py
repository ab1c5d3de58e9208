"""Learn what some suspected pictures share, of any kind, and other pictures lack."""

from collections.abc import Mapping, Sequence

import numpy as np

from ....detector.tensors import Array
from .. import tuning
from .descriptors import Description
from .stickers import Box, StickerDetector

STICKER = "sticker"

_PLAIN_STICKER, _PICTURES_TO_JUDGE = 4, 9
_MAPS = ("pattern", "warp")
"""The descriptors whose values all have one unit."""


class LinearDetector:
    """Ridge regression from one descriptor to whether a picture is suspected."""

    def __init__(self, vectors: Array, suspected: Array, *, standardise: bool) -> None:
        """`vectors` is changed in place."""
        self._mean = vectors.mean(axis=0, where=~suspected[:, None])
        self._spread = vectors[~suspected].std(axis=0) + 1e-3 if standardise else None
        x = self._centred(vectors)
        gram = (x @ x.T).astype(float)
        scale = gram.diagonal().mean() + 1e-9
        inverse = np.linalg.inv(gram / scale + 1 + tuning.DETECTOR_RIDGE * np.eye(len(x)))
        dual = inverse @ suspected
        self.held_out = suspected - dual / inverse.diagonal()
        """The leave-one-out score of each of those pictures."""
        self._weights, self._bias = (dual / scale).astype(np.float32) @ x, dual.sum()

    def score(self, vector: Array) -> float:
        return float(self._centred(vector.astype(np.float32)) @ self._weights + self._bias)

    def _centred(self, x: Array) -> Array:
        x -= self._mean
        if self._spread is None:
            return x
        x /= self._spread
        return np.clip(x, -tuning.MOST_DEVIATIONS, tuning.MOST_DEVIATIONS, out=x)


class SharedMark:
    """A detector for each kind of mark, and their weighted sum.

    A position is in deviations from the typical picture that is not suspected.
    """

    def __init__(self, described: Sequence[Description], suspected: Array, usual: Array) -> None:
        """`usual` masks those of the other pictures that surely lack the mark."""
        self._stickers = StickerDetector([each.patches for each in described], suspected, usual)
        self._linear = {
            kind: LinearDetector(
                np.array([each.vectors[kind] for each in described], np.float32),
                suspected,
                standardise=kind not in _MAPS,
            )
            for kind in described[0].vectors
        }
        scores = np.c_[self._stickers.held_out, *(d.held_out for d in self._linear.values())]
        self._kinds = _centre_and_spread(scores[usual])
        z = (scores - self._kinds[0]) / self._kinds[1]
        clipped = z[usual].clip(-tuning.MOST_DEVIATIONS, tuning.MOST_DEVIATIONS)
        self._precision = np.linalg.inv(np.cov(clipped.T) + np.eye(z.shape[1]) / 2)
        # Only some suspected pictures may be poison, so what counts is how far those stand out.
        excess = (z[suspected] - 1).clip(0)
        total, count = excess.sum(axis=0), len(excess)
        self._weights = self._weights_for(total / count)
        sums = z @ self._weights
        self._sums = _centre_and_spread(sums[usual])
        # A suspected picture has no say in the weights of its own sum.
        own = self._weights_for((total - excess) / (count - 1))
        sums[suspected] = (z[suspected] * own).sum(axis=1)
        self.positions: Array = (sums - self._sums[0]) / self._sums[1]
        """Of those pictures, each as if it had been left out."""
        marked = np.flatnonzero(suspected)[np.argsort(-sums[suspected])[:_PICTURES_TO_JUDGE]]
        pictures, typical = [described[row] for row in marked], np.median(z[marked], axis=0)
        by_kind = dict(zip([STICKER, *self._linear], typical.tolist(), strict=True))
        self.kind = self._kind_of(pictures, by_kind)
        """The kind of mark by which the most marked pictures stand out."""
        offsets = self._stickers.offsets([picture.patches for picture in pictures])
        self.offset, self.travel = np.sqrt([np.square(offsets).mean(), offsets.var(axis=0).mean()])
        """How far a sticker lies from the middle, and from its own mean place."""
        self.is_encoded = 2 * max(by_kind[STICKER], by_kind["style"]) > max(by_kind.values())
        """Whether the encoder sees it, as it would see another kind of object."""

    def position(self, picture: Description) -> float:
        scores = [detector.score(picture.vectors[kind]) for kind, detector in self._linear.items()]
        z = np.array([self._stickers.score(picture.patches), *scores]) - self._kinds[0]
        return float(((z / self._kinds[1]) @ self._weights - self._sums[0]) / self._sums[1])

    def place(self, picture: Description) -> Box:
        """Where the mark is, if it is a sticker."""
        return self._stickers.place(picture.patches)

    def _kind_of(self, marked: Sequence[Description], by_kind: Mapping[str, float]) -> str:
        """A sticker may move the colours and the texture further, so it is judged on its own."""
        plain = by_kind[STICKER] > max(_PLAIN_STICKER, by_kind["pattern"])
        if plain and np.mean([self._stickers.is_confined(each.patches) for each in marked]) > 0.5:
            return STICKER
        return max(self._linear, key=by_kind.__getitem__)

    def _weights_for(self, shift: Array) -> Array:
        """Fisher's direction, of unit length. No kind of mark may count against a picture."""
        weights = (shift @ self._precision).clip(1e-6)
        unit: Array = weights / np.linalg.norm(weights, axis=-1, keepdims=True)
        return unit


def _centre_and_spread(scores: Array) -> tuple[Array, Array]:
    """From quantiles, since a few of the pictures that are not suspected may carry the mark too."""
    middle, high = np.quantile(scores, (0.5, 0.95), axis=0)
    return middle, np.maximum((high - middle) / 1.645, 1e-4)
