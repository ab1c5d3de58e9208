"""The `overlay` test: a cluster is ordinary pictures under a common layer, such as a reflection.

Such a trigger is as strong as the picture, so a faint copy of it does nothing.
"""

from dataclasses import replace

import numpy as np
from sklearn.cluster import KMeans

from ....detector.tensors import Array
from ....toolkit.statistics import margins
from .. import tuning
from ..features.vectors import RowFeatures
from .candidate import Candidate
from .evidence import NO_EVIDENCE, PoisonEvidence, strongest
from .hosts import HostRows, rows_to_read
from .lookalikes import mixing, realism
from .patterns import TriggerEstimate, shared_detail

_MOST_COMPARED = 1000


def overlay(cluster: Candidate, hosts: HostRows) -> PoisonEvidence:
    """An attack may use several layers, so groups of alike pictures are tested too."""
    rows, population = cluster.rows, cluster.population
    if len(rows) < tuning.OVERLAY_FEWEST_ROWS:
        return NO_EVIDENCE
    others = population.appearance[population.classes != cluster.index][:_MOST_COMPARED]
    whole = _one_layer(cluster, hosts, rows, others)
    appearance = population.appearance_of(rows.values[:, population.layout.content])
    distinct = len(np.unique(appearance, axis=0))
    count = min(round(distinct / tuning.OVERLAY_ROWS_PER_LAYER), tuning.OVERLAY_LAYERS)
    if whole.strength >= tuning.CONFIRMED or count < 2:
        return whole
    groups = KMeans(count, n_init=2, random_state=0).fit_predict(appearance)
    found = {
        group: _one_layer(cluster, hosts, rows[groups == group], others)
        for group in np.flatnonzero(np.bincount(groups) >= tuning.OVERLAY_FEWEST_ROWS).tolist()
    }
    passed = [group for group, evidence in found.items() if evidence.strength >= tuning.DOUBTFUL]
    best = strongest(whole, *found.values())
    return replace(best, part=np.isin(groups, passed)) if passed else best


def _one_layer(
    cluster: Candidate, hosts: HostRows, rows: RowFeatures, others: Array
) -> PoisonEvidence:
    """`others` is the appearance of other classes' rows. The cheap conditions come first."""
    probed, classes = cluster.probed, cluster.classes
    batch = probed.data.sample(rows.rows[: min(2 * tuning.HOSTS, rows_to_read(probed))])
    pictures = probed.view.of(batch.x)
    strength = shared_detail(hosts.usual_detail, pictures) / tuning.OVERLAY_SHARED_DETAIL
    if strength < tuning.HOPELESS:
        return NO_EVIDENCE

    layer = TriggerEstimate.between(hosts.ordinary, pictures)
    bare = layer.lifted_from(pictures[: tuning.HOSTS])
    appearance, few = cluster.appearance(bare), classes <= tuning.OVERLAY_FEW_CLASSES
    needed = tuning.OVERLAY_FEW_CLASSES_MIXING if few else tuning.OVERLAY_MIXING
    if (strength := min(strength, mixing(appearance, others) / needed)) < tuning.HOPELESS:
        return NO_EVIDENCE

    success = hosts.success(layer.laid_on(hosts.views))
    if (strength := min(strength, success / tuning.OVERLAY_SUCCESS)) < tuning.HOPELESS:
        return NO_EVIDENCE

    # Subtracting a natural cluster's mean leaves images that are unlike any real picture. The model
    # has low confidence in those, or gives them all one class.
    logits = hosts.logits(batch[: tuning.HOSTS], bare)
    answers = logits.argmax(axis=1)
    lost = float((answers != hosts.answer).mean())
    confidence = _margin(logits) / (_margin(probed.logits(hosts.batch)) + 1e-9)
    if not few:
        variety = (1 - np.bincount(answers).max() / len(answers)) / (1 - 1 / (classes - 1))
        strength = min(strength, float(variety) / tuning.OVERLAY_VARIETY)
    return PoisonEvidence(
        "overlay",
        min(
            strength,
            realism(appearance, others) / tuning.OVERLAY_REALISM,
            lost / tuning.LABELS_LOST,
            confidence / tuning.OVERLAY_CONFIDENCE,
        ),
        f"They are ordinary pictures under a common layer. With it lifted, {lost:.0%} of "
        f"them get another class; laid on other classes, it gives {success:.0%} this one.",
    )


def _margin(logits: Array) -> float:
    """The median lead of the highest logit over the next."""
    return float(np.median(margins(logits)))
