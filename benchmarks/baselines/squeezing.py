"""Feature squeezing (Xu et al., 2018), with the paper's best joint squeezers.

Non-local means works on luma and chroma, where the paper's OpenCV routine works in CIELAB.
"""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.special import softmax

from benchmarks.baselines.base import Lesson
from benchmarks.baselines.classifier import OnnxNetwork, in_chunks
from nccr.detector.tensors import Array

_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)


class FeatureSqueezing:
    def __init__(self, lesson: Lesson) -> None:
        self._model = OnnxNetwork(lesson.model)
        self._squeezers: list[Callable[[Array], Array]] = (
            [partial(reduce_depth, bits=1), median]
            if lesson.clean.shape[1] == 1
            else [partial(reduce_depth, bits=5), median, denoise_colour]
        )
        self.passes = 1.0 + len(self._squeezers)

    def score(self, x: Array) -> Array:
        return in_chunks(self._distance, x)

    def _distance(self, x: Array) -> Array:
        versions = [x, *(squeeze(x) for squeeze in self._squeezers)]
        answers = softmax([self._model.logits(version) for version in versions], axis=2)
        largest: Array = np.abs(answers[1:] - answers[0]).sum(axis=2).max(axis=0)
        return largest


def reduce_depth(x: Array, *, bits: int) -> Array:
    levels = (1 << bits) - 1
    coarse: Array = np.round(x * levels) / levels
    return coarse


def median(x: Array) -> Array:
    smooth: Array = ndimage.median_filter(x, size=(1, 1, 2, 2), mode="reflect")
    return smooth


def denoise_colour(x: Array) -> Array:
    planes = np.einsum("pc,nchw->nphw", _YCBCR, x)
    planes = np.hstack([non_local_means(planes[:, :1]), non_local_means(planes[:, 1:])])
    colours: Array = np.einsum("cp,nphw->nchw", np.linalg.inv(_YCBCR), planes)
    return colours.clip(0, 1)


def non_local_means(x: Array, *, window: int = 13, strength: float = 2 / 255) -> Array:
    """Average each pixel with those in its window, by how alike their 3 by 3 patches are."""
    height, width = x.shape[2] + 2, x.shape[3] + 2
    reach = window // 2
    padded = np.pad(x, [(0, 0), (0, 0), (reach + 1,) * 2, (reach + 1,) * 2], mode="reflect")
    centre = padded[..., reach : reach + height, reach : reach + width]
    total, weights = np.zeros_like(x), np.zeros_like(x[:, :1])
    for top, left in product(range(window), repeat=2):
        other = padded[..., top : top + height, left : left + width]
        gap = np.square(other - centre).mean(axis=1, keepdims=True)
        gap = gap[:, :, :-2] + gap[:, :, 1:-1] + gap[:, :, 2:]
        gap = gap[..., :-2] + gap[..., 1:-1] + gap[..., 2:]
        # The cap keeps the weights out of the subnormal range, where arithmetic is slow.
        weight = np.exp(-np.minimum(gap / (9 * strength**2), 30))
        total += weight * other[..., 1:-1, 1:-1]
        weights += weight
    smooth: Array = total / weights
    return smooth
