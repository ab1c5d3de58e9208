"""Fit the profile head: each class's direction in the last layer, and one shrunk covariance."""

from collections.abc import Sequence

import numpy as np
from sklearn.covariance import ledoit_wolf

from ....detector.graph.index import GraphIndex, attributes
from ....detector.graph.load import Model
from ....detector.graph.reductions import Tap
from ....detector.graph.symbols import evaluate
from ....detector.graph.weights import to_array
from ....detector.heads.direction import TINY, DirectionHead, polar
from ....detector.probe.model_spec import ModelSpec
from ....detector.tensors import Array
from .base import TooFewExamplesError, TrainingExamples

_FEWEST_IN_A_CLASS, _FEWEST_WITH_PRIOR = 5, 200

_CHANNELS, _MAX_CHANNELS = 48, 2048
_RIDGE, _TINY = 1e-4, 1e-12
# How many rows each prior counts for: the overall mean, the last layer's weights, the usual spread.
_MEAN_ROWS, _PRIOR_ROWS, _SPREAD_ROWS = 0.3, 4, 60
_MARGIN_GROUPS = 6


def fit_profile_head(examples: TrainingExamples) -> DirectionHead:
    model, spec = examples.classifier.model, examples.classifier.model_spec
    clean = examples.features(examples.clean)
    direction = polar(clean.statistics.activation, _width(spec.taps))
    late, winner, log_margin = evaluate(direction, clean.winner, clean.log_margin.reshape(-1))
    late = late.astype(np.float64)
    if len(late) >= _FEWEST_IN_A_CLASS * spec.classes:
        # A little weight on the overall mean steadies a rare class, and defines an absent one.
        prior, weight = np.tile(late.mean(axis=0), (spec.classes, 1)), _MEAN_ROWS
    elif len(late) >= _FEWEST_WITH_PRIOR and (layer := _class_weights(model, spec)) is not None:
        prior, weight = _prior(late, winner, layer), _PRIOR_ROWS
    else:
        raise TooFewExamplesError(
            "The profile head, which finds backdoor triggers, is off: it needs "
            f"{_FEWEST_IN_A_CLASS * spec.classes} training rows for {spec.classes} classes, "
            f"and had {len(late)}."
        )
    means, counts = _shrunk(late, winner, prior, weight)
    # Each row has pulled its class's mean towards it, which a new row will not have done.
    residuals = (late - means[winner]) * (counts / (counts - 1 + _TINY))[winner]
    whitening = _whitening(residuals)
    squares = np.square(residuals @ whitening.T).sum(axis=1, keepdims=True) + TINY
    overall = np.full((spec.classes, 1), squares.mean())
    spreads = np.log(_shrunk(squares, winner, overall, _SPREAD_ROWS)[0][:, 0])
    distances = np.log(squares[:, 0]) - spreads[winner]
    groups = np.array_split(log_margin.argsort(), _MARGIN_GROUPS)
    log_margins, usual = (
        np.array([np.median(values[group]) for group in groups])
        for values in (log_margin, distances)
    )
    return DirectionHead(means.astype(np.float32), whitening, spreads, log_margins, usual)


def taps_read(taps: Sequence[Tap]) -> int:
    """How many of the last taps the head reads."""
    return int(np.searchsorted(np.cumsum([tap.channels for tap in taps[::-1]]), _width(taps))) + 1


def _width(taps: Sequence[Tap]) -> int:
    """The channels of as few of the last taps as have enough between them."""
    widths = np.cumsum([tap.channels for tap in reversed(taps)])
    return int(min([*widths[widths >= _CHANNELS], widths[-1], _MAX_CHANNELS]))


def _shrunk(late: Array, winner: Array, prior: Array, weight: float) -> tuple[Array, Array]:
    """Each class's mean and count, with `weight` more rows that lie at its `prior`."""
    sums = weight * prior
    np.add.at(sums, winner, late)
    counts = np.bincount(winner, minlength=len(prior))[:, None] + weight
    return sums / counts, counts


def _prior(late: Array, winner: Array, weights: Array) -> Array:
    """A class's rows lie along its weights in the last layer, at a distance that the data gives."""
    layer = np.zeros((len(weights), late.shape[1]))
    shared = min(weights.shape[1], late.shape[1] - 1)  # The last column is the length.
    layer[:, -shared - 1 : -1] = (weights - weights.mean(axis=0))[:, -shared:]
    centre, along = late.mean(axis=0), layer[winner]
    prior: Array = centre + layer * ((late - centre) * along).sum() / max((along**2).sum(), _TINY)
    return prior


def _class_weights(model: Model, model_spec: ModelSpec) -> Array | None:
    """[classes, channels of the last tap], if the last layer is a plain one that reads it."""
    index = GraphIndex(model.proto.graph)
    layer = [node for node in index.upstream(model_spec.logits.name) if index.is_weighted(node)][-1]
    tensors = [t for t in model.proto.graph.initializer if t.name in layer.input[1:2]]
    if layer.op_type not in ("Conv", "Gemm", "MatMul") or not tensors:
        return None
    weights = to_array(tensors[0], model.weights).astype(np.float64)
    if layer.op_type != "Conv" and not attributes(layer).get("transB"):
        weights = weights.T
    weights = weights.reshape(len(weights), -1)
    return weights if weights.shape == (model_spec.classes, model_spec.taps[-1].channels) else None


def _whitening(residuals: Array) -> Array:
    covariance, _ = ledoit_wolf(residuals, assume_centered=True)
    variances, axes = np.linalg.eigh(covariance)
    floor = max(_RIDGE * variances.mean(), _TINY)
    return np.ascontiguousarray((axes / np.sqrt(np.maximum(variances, floor))).T, np.float32)
