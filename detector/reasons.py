"""Say why a row is flagged. The reason decides which alert fires, and never the verdict."""

from dataclasses import dataclass

import numpy as np

from .features import Features
from .graph.symbols import Symbol, concat
from .heads.novelty import NoveltyHead
from .range_gate import RangeGate
from .tensors import Array

ADVERSARIAL, ATYPICAL = "adversarial", "atypical"

_FEW_VALUES = 0.03
"""A wrong scale moves more of a row's values than this. Even a thin digit has more ink."""
_SLACK = 1 / 8
"""As a share of the fitted range. An attack that was not clipped stays within it."""


@dataclass(frozen=True)
class AttackLikeness:
    """Tells attacks from the other rows that the heads against attacks flag.

    Those heads flag any row on which the model is wrong and sure, such as a trigger or a very noisy
    picture. Such a row shows more signs of a trigger than attacks do, or lies far from every attack
    that `fit` made, or scores low under the attack head.
    """

    mean: Array
    deviation: Array
    axes: Array
    """These three are a novelty head's, fitted to attacks in place of harmless rows."""
    trigger_weights: Array
    """They sum the signs of a trigger, over the feature vector and then the heads' scores."""
    furthest: Array
    """One number: the distance within which most attacks lie."""
    least_score: Array
    """One number: the attack head's score, on the common scale, that few clean rows reach."""
    most_signs: Array
    """One number: the sum that few attacks reach."""

    def is_unlike(self, features: Features, by_head: Symbol, attack: int) -> Symbol:
        """int64, [rows]: 1 for a row that is unlike the attacks, and otherwise 0.

        `by_head` has the heads' scores, and `attack` is the attack head's place among them.
        """
        distance = NoveltyHead(self.mean, self.deviation, self.axes).score(features)
        signs = concat(features.vector, by_head) @ self.trigger_weights[:, None]
        limits = np.array([self.furthest, -self.least_score, self.most_signs])
        found = concat(distance, -by_head.slice(attack, attack + 1), signs)
        return _is_positive((found - limits).max())


def has_few_outliers(values: Symbol, gate: RangeGate) -> Symbol:
    """int64, [rows]: 1 for a row of which some values, but only a few, are outside the range.

    No mistake of preprocessing does that, and an attacker might, to pass for one.
    """
    middle, half = (
        (gate.fitted_high + gate.fitted_low) / 2,
        (gate.fitted_high - gate.fitted_low) / 2,
    )
    outside = -(values - middle).apply("Abs") < -half * (1 + 2 * _SLACK)
    share = outside.cast().apply("ReduceMean", axes=[1])
    return _is_positive(share * (-share + _FEW_VALUES))


def _is_positive(values: Symbol) -> Symbol:
    return (-values < 0.0).cast("int64").reshape(-1)
