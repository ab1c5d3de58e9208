"""Train a head for each family of attacks."""

from collections.abc import Sequence

import numpy as np

from ...detector.features import FeatureMap
from ...detector.heads.base import Head
from ...detector.probe.readings import Readings
from ...detector.tensors import Array
from ..progress import Progress
from .adversary import seeded
from .mlp import train_mlp
from .samples import Attacked

MIN_SUCCESSES = 20


def train_heads(
    attacked: Sequence[Attacked],
    harmless: Readings,
    features: FeatureMap,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[dict[str, Head], list[str]]:
    """A head for each family that has enough successes, and a note on each of the others."""
    heads: dict[str, Head] = {}
    notes = []
    negatives = _finite(features.apply(harmless).vector)
    families = list(dict.fromkeys(attack.family for attack in attacked))
    for done, family in enumerate(families):
        progress("Training the heads", done, len(families))
        hits = Readings.join([a.successes for a in attacked if a.family == family])
        positives = _finite(features.apply(hits).vector)
        if len(positives) < MIN_SUCCESSES:
            notes.append(
                f"The {family} head is off: only {len(positives)} {family} attacks "
                f"succeeded, and it needs {MIN_SUCCESSES} to learn from."
            )
            continue
        with seeded(rng):
            heads[family] = train_mlp(negatives, positives)
    progress("Training the heads", len(families), len(families))
    return heads, notes


def _finite(vectors: Array) -> Array:
    kept: Array = vectors[np.isfinite(vectors).all(axis=1)]
    return kept
