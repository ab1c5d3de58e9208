"""Fit the profile head: each class's mean in the last layers, and one shrunk covariance."""

from collections.abc import Sequence

import numpy as np
from sklearn.covariance import ledoit_wolf

from ...detector.graph.index import GraphIndex, attributes
from ...detector.graph.load import Model
from ...detector.graph.reductions import Tap
from ...detector.graph.weights import to_array
from ...detector.heads.profile import ProfileHead
from ...detector.probe.anatomy import Anatomy
from ...detector.probe.readings import Readings
from ...detector.tensors import Array

MIN_ROWS_PER_CLASS = 5
MIN_ROWS_WITH_PRIOR = 200

_CHANNELS, _MAX_CHANNELS = 128, 2048
_RIDGE, _TINY = 1e-4, 1e-12
_PRIOR_ROWS = 4


def fit_profile(clean: Readings, model: Model, anatomy: Anatomy) -> ProfileHead | None:
    """None if there are too few rows for each class, and nothing to stand in for them."""
    late = clean.activation[:, -_width(anatomy.taps) :].astype(np.float64)
    winner = clean.logits.argmax(axis=1)
    if len(late) >= MIN_ROWS_PER_CLASS * anatomy.classes:
        # One imaginary row at the overall mean steadies a rare class, and defines an absent one.
        means, _ = _shrunk(late, winner, np.tile(late.mean(axis=0), (anatomy.classes, 1)), 1)
        return _head(means, late - means[winner])
    weights = _class_weights(model, anatomy)
    if weights is None or len(late) < MIN_ROWS_WITH_PRIOR:
        return None
    means, counts = _shrunk(late, winner, _prior(late, winner, weights), _PRIOR_ROWS)
    # A row has pulled its own class's mean towards it. A new row will not have.
    return _head(means, (late - means[winner]) * (counts / (counts - 1))[winner])


def _width(taps: Sequence[Tap]) -> int:
    """As many last taps as give enough channels."""
    widths = np.cumsum([tap.channels for tap in reversed(taps)])
    return int(min([*widths[widths >= _CHANNELS], widths[-1], _MAX_CHANNELS]))


def _shrunk(late: Array, winner: Array, prior: Array, weight: float) -> tuple[Array, Array]:
    sums = weight * prior
    np.add.at(sums, winner, late)
    counts = np.bincount(winner, minlength=len(prior))[:, None] + weight
    return sums / counts, counts


def _prior(late: Array, winner: Array, weights: Array) -> Array:
    """A class's rows lie along its weights in the last layer, at a distance that the data gives."""
    directions = np.zeros((len(weights), late.shape[1]))
    shared = min(weights.shape[1], late.shape[1])
    directions[:, -shared:] = (weights - weights.mean(axis=0))[:, -shared:]
    centre, along = late.mean(axis=0), directions[winner]
    prior: Array = centre + directions * ((late - centre) * along).sum() / max(
        (along**2).sum(), _TINY
    )
    return prior


def _class_weights(model: Model, anatomy: Anatomy) -> Array | None:
    """[classes, channels of the last tap], if the last layer is a plain one that reads it."""
    index = GraphIndex(model.proto.graph)
    layer = [node for node in index.upstream(anatomy.logits.name) if index.is_weighted(node)][-1]
    tensors = [t for t in model.proto.graph.initializer if t.name in layer.input[1:2]]
    if layer.op_type not in ("Conv", "Gemm", "MatMul") or not tensors:
        return None
    weights = to_array(tensors[0], model.weights).astype(np.float64)
    if layer.op_type != "Conv" and not attributes(layer).get("transB"):
        weights = weights.T
    weights = weights.reshape(len(weights), -1)
    return weights if weights.shape == (anatomy.classes, anatomy.taps[-1].channels) else None


def _head(means: Array, residuals: Array) -> ProfileHead:
    covariance, _ = ledoit_wolf(residuals, assume_centered=True)
    variances, axes = np.linalg.eigh(covariance)
    floor = max(_RIDGE * variances.mean(), _TINY)
    whitening = (axes / np.sqrt(np.maximum(variances, floor))).T
    return ProfileHead(means.astype(np.float32), np.ascontiguousarray(whitening, np.float32))
