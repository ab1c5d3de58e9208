"""What the baselines that learn from attacked rows share."""

from collections.abc import Mapping

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nccr.detector.tensors import Array


def sample_attacked(attacked: Mapping[str, Array], count: int = 2000) -> Array:
    """At most `count` rows, evenly over the attacks. What a small one leaves goes to the rest."""
    if not any(len(rows) for rows in attacked.values()):
        raise ValueError("this baseline learns from attacked rows, but the lesson has none")
    rng = np.random.default_rng(0)
    taken: list[Array] = []
    for rows in sorted(attacked.values(), key=len):
        share = (count - sum(map(len, taken))) // (len(attacked) - len(taken))
        taken.append(rows[rng.permutation(len(rows))[:share]])
    return np.concatenate(taken)


def spread(total: int, count: int) -> Array:
    """At most `count` evenly spaced indices below `total`, the last among them."""
    return np.linspace(0, total - 1, min(count, total)).round().astype(int)


def sources(attacked: Array, clean: Array) -> Array:
    """For each attacked row, the index of the clean row that it was made from: the nearest."""
    nearest: Array = pairwise_distances_argmin(
        attacked.reshape(len(attacked), -1), clean.reshape(len(clean), -1)
    )
    return nearest


def labelled(clean: Array, attacked: Array) -> tuple[Array, Array]:
    """Both in one array, and which of its rows are attacked."""
    return np.concatenate([clean, attacked]), np.repeat([0, 1], [len(clean), len(attacked)])


def auroc(clean: Array, attacked: Array) -> float:
    scores, truth = labelled(clean, attacked)
    return float(roc_auc_score(truth, scores))


class Logistic:
    """Logistic regression, with its penalty chosen by cross-validation."""

    def __init__(self, clean: Array, attacked: Array) -> None:
        self._search = GridSearchCV(
            make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
            {"logisticregression__C": [0.1, 1, 100]},
            scoring="roc_auc",
            cv=StratifiedKFold(3, shuffle=True, random_state=0),
        ).fit(*labelled(clean, attacked))
        self.auroc = float(self._search.best_score_)

    def __call__(self, features: Array) -> Array:
        odds: Array = self._search.decision_function(features)
        return odds
