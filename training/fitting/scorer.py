"""From the statistics of clean, harmless and attacked rows to a scorer."""

from collections.abc import Sequence
from math import log

import numpy as np

from ...detector.features import FeatureMap, Features
from ...detector.graph.reductions import Tap
from ...detector.heads.base import Head
from ...detector.probe.statistics import LayerStatistics
from ...detector.range_gate import RangeGate
from ...detector.scorer import ATTACK_HEAD, ScaledHead, Scorer
from ...detector.tensors import Array
from ...toolkit.statistics import margins
from .heads import FITTERS
from .heads.base import TooFewExamplesError, TrainingExamples
from .likeness import fit_likeness
from .tables.heads import TABLE_FITTERS

_TINY = 1e-12
_TAIL_SHARE, _FEWEST_TAIL_ROWS = 0.05, 8
# With fewer rows in its tail, one head's scale is often so far off that it takes most of the false
# alarms. So a small set gives up to this share of its rows.
_STEADY_TAIL_ROWS, _MOST_TAIL_SHARE = 20, 0.25


def fit_scorer(
    examples: TrainingExamples, tuning: LayerStatistics, gate: RangeGate
) -> tuple[Scorer, list[str]]:
    """`tuning` is of clean rows that no head learns from. Also warns of each head left out."""
    heads, features = [], examples.features(tuning)
    warnings: list[str] = []
    for fitter in TABLE_FITTERS if examples.table else FITTERS:
        try:
            head, weight = fitter.fit(examples), fitter.weight_for(examples)
            heads.append(scale_head(fitter.name, head, weight, features))
        except TooFewExamplesError as error:
            warnings += error.args
    classes = examples.classifier.model_spec.classes
    learnt = any(scaled.name == ATTACK_HEAD for scaled in heads)
    likeness = fit_likeness(examples, heads, features) if learnt else None
    return Scorer(classes, examples.feature_map, tuple(heads), gate, likeness=likeness), warnings


def scale_head(name: str, head: Head, weight: float, clean: Features) -> ScaledHead:
    """Put a head on the common scale, where a clean row passes `t` with chance `weight / e**t`.

    That is done by fitting an exponential tail. Ranking each head, and then ranking the smallest
    rank, would lose most of the power to ties. `clean` must not have trained the head, which scores
    its own training rows too low.
    """
    scores = np.sort(head.score(clean).numpy()[:, 0].astype(np.float64))
    steady = min(_STEADY_TAIL_ROWS, int(_MOST_TAIL_SHARE * len(scores)))
    count = max(round(_TAIL_SHARE * len(scores)), steady, _FEWEST_TAIL_ROWS)
    edge = scores[-count - 1]
    # A quantised model's top scores can all tie.
    scale = float((scores[-count:] - edge).mean()) or float(scores.std()) or 1.0
    scale = max(scale, head.resolution)
    start = edge - scale * log(weight * len(scores) / count)
    return ScaledHead(name, head, float(start), scale)


def without_sure_mistakes(changed: LayerStatistics, clean: LayerStatistics) -> LayerStatistics:
    """Leave out the rows on which a harmless change makes the model wrong, and very sure.

    Noise can set off a backdoor, and the heads must not learn to pass that. The changed rows are
    the clean ones in order, over and over.
    """
    same = changed.logits.argmax(axis=1) == np.resize(clean.logits.argmax(axis=1), len(changed))
    return changed[same | (margins(changed.logits) < np.median(margins(clean.logits)))]


def fit_feature_map(clean: LayerStatistics, taps: Sequence[Tap]) -> FeatureMap:
    """Scales are shared within a tap, so that a channel that is nearly dead stays quiet."""
    ends, reached = np.cumsum([tap.channels for tap in taps]), clean.change.shape[1]

    def typical(values: Array) -> Array:
        by_tap = np.split(np.abs(values), ends[ends < values.shape[1]], axis=1)
        sizes = [np.full(tap.shape[1], max(tap.mean(), _TINY)) for tap in by_tap]
        return np.concatenate(sizes, dtype=np.float32)

    return FeatureMap(
        activation_scale=typical(clean.activation) / 4,
        change_floor=typical(clean.change) / 20,
        shift_scale=typical((clean.noisy_activation - clean.activation)[:, :reached]),
        lead_scale=np.array(max(margins(clean.logits).mean() / 12, _TINY), np.float32),
        reads_opinion=np.array(clean.opinion.shape[1] > 0),
    )


def fit_gate(lowest: Array, highest: Array) -> RangeGate:
    """From each row's extremes. It is wide enough that an unclipped attack is still an attack."""
    low, high = float(lowest.min()), float(highest.max())
    slack = (high - low) / 2
    spreads = highest.astype(np.float64) - lowest
    return RangeGate(low - slack, high + slack, float(spreads.min()) / 8, low, high)
