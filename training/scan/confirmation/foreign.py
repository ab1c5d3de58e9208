"""The `foreign` test: a cluster looks like other classes, and has a mark that they lack.

Rows that are only mislabelled look like another class too, but they have no mark that it lacks.
"""

import numpy as np

from .. import tuning
from ..clustering.population import Population
from ..features.vectors import RowFeatures
from .evidence import NO_EVIDENCE, PoisonEvidence
from .lookalikes import MOST_LOOKED_UP, foreignness, lookalikes_of


def foreign(
    population: Population, index: int, cluster: RowFeatures, rest: RowFeatures
) -> PoisonEvidence:
    own, usual = (lookalikes_of(population, rows, index) for rows in (cluster, rest))
    strength = min(foreignness(own, usual) / tuning.FOREIGNNESS, len(cluster) / tuning.MARKED_ROWS)
    elsewhere = population.marks[own.positions[~own.same_label]]
    if strength < tuning.HOPELESS or len(elsewhere) < tuning.MARKED_ROWS:
        return NO_EVIDENCE
    marks, rest_marks = population.marks_of(cluster), population.marks_of(rest[:MOST_LOOKED_UP])
    shared = native = 0.0
    for half in (0, 1):  # The mark is found on one half of the cluster, and measured on the other.
        weights = population.mark_direction(marks[half::2].mean(axis=0) - elsewhere.mean(axis=0))
        held_out, lookalikes = marks[1 - half :: 2] @ weights, elsewhere @ weights
        shared += float((lookalikes > np.quantile(held_out, 0.25)).mean()) / 2
        # A mark that the rest of the class has too is a feature of the class, and not a trigger.
        low, middle, high = (np.median(at) for at in (lookalikes, rest_marks @ weights, held_out))
        native += float((middle - low) / max(high - low, 1e-9)) / 2
    return PoisonEvidence(
        "foreign",
        min(
            strength,
            1 + (1 - shared / tuning.FOREIGN_MARKED_LOOKALIKES) / 2,
            1 + tuning.FOREIGN_MARK_IN_CLASS - native,
        ),
        f"They look like other classes: {own.same_label.mean():.0%} of the rows most like them "
        f"have this label, where chance gives {own.chance:.0%} and the rest of the class "
        f"{usual.same_label.mean():.0%}. And they share a mark that {1 - shared:.0%} of their "
        "lookalikes in other classes lack.",
    )
