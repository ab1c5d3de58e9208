"""DEEPSEC's measures of an attack (Ling et al., 2019). All but MR are over its successes."""

from collections.abc import Callable
from functools import partial
from math import inf

import numpy as np
from scipy import ndimage, special
from skimage.metrics import structural_similarity

from ....detector.tensors import Array
from ....toolkit.data.domain import STEPS
from ....toolkit.modalities.pictures import changes
from ....toolkit.modalities.pictures.view import PictureView
from ..common.result import Measures
from ..common.rows import LabelledSample

_NAMES = ("ACAC", "ACTC", "ALD L0", "ALD L2", "ALD Linf", "ASS", "PSD", "NTE", "RGB", "RIC")
_BLUR, _QUALITY, _SSIM_WINDOW = 0.5, 90, 11


def attack_measures(
    logits_of: Callable[[Array], Array],
    clean: LabelledSample,
    attacked: Array,
    pictures: PictureView | None,
) -> Measures:
    """`clean` are rows that the model gets right. Some measures apply only to pictures."""
    measures: Measures = dict.fromkeys(("MR", *_NAMES))
    if not len(clean):
        return measures
    logits = logits_of(attacked)
    fooled = logits.argmax(axis=1) != clean.y
    measures["MR"] = float(fooled.mean())
    if not fooled.any():
        return measures
    clean, attacked = clean[fooled], attacked[fooled]
    measures |= confidences(special.softmax(logits[fooled].astype(float), axis=1), clean.y)
    measures |= distortions(clean.domain.to_unit(clean.x), clean.domain.to_unit(attacked))
    if pictures:
        before, after = pictures.of(clean.x), pictures.of(attacked)
        measures |= {"ASS": similarity(before, after), "PSD": sensitivity(before, after)}
        for name, change in (
            ("RGB", partial(changes.blur, radius=_BLUR)),
            ("RIC", partial(changes.compress, quality=_QUALITY)),
        ):
            changed = np.stack([change(picture) for picture in np.moveaxis(after, 1, -1)])
            rows = pictures.to_rows(np.moveaxis(changed, -1, 1), attacked)
            measures[name] = float((logits_of(rows).argmax(axis=1) != clean.y).mean())
    return measures


def confidences(probabilities: Array, y: Array) -> Measures:
    runner_up, winner = np.sort(probabilities, axis=1)[:, -2:].mean(axis=0).tolist()
    true = float(probabilities[np.arange(len(y)), y].mean())
    return {"ACAC": winner, "ACTC": true, "NTE": winner - runner_up}


def distortions(before: Array, after: Array) -> Measures:
    """ALD: the norm of the change over that of the row. Rows of all zeros are left out."""
    before, after = (rows.reshape(len(rows), -1).astype(float) for rows in (before, after))
    kept = before.any(axis=1)
    change = np.where(np.abs(after - before) > 1e-6, after - before, 0)[kept]
    measures: Measures = {}
    for name, norm in (("ALD L0", 0), ("ALD L2", 2), ("ALD Linf", inf)):
        size = partial(np.linalg.norm, ord=norm, axis=1)
        measures[name] = float((size(change) / size(before[kept])).mean()) if kept.any() else None
    return measures


def similarity(before: Array, after: Array) -> float | None:
    """ASS: the mean SSIM (Wang et al., 2004) of [rows, channels, height, width] in 0..1."""
    if min(before.shape[2:]) < _SSIM_WINDOW:
        return None
    ssim = partial(
        structural_similarity,
        data_range=1,
        channel_axis=0,
        gaussian_weights=True,
        use_sample_covariance=False,
    )
    return float(np.mean([ssim(*pair) for pair in zip(before, after, strict=True)]))


def sensitivity(before: Array, after: Array) -> float:
    """PSD: each value's change over the deviation of its 3 by 3 surroundings (at least 1/255)."""
    before = before.astype(float)
    mean, square = (ndimage.uniform_filter(v, 3, axes=(2, 3)) for v in (before, before**2))
    deviation = np.sqrt(np.maximum(square - mean**2, STEPS**-2.0))
    return float((np.abs(after - before) / deviation).sum(axis=(1, 2, 3)).mean())
