"""The `transplant` test: what a cluster's rows share makes the model give other rows their label.

The copy is always faint, since at full strength the mean of any class would change the answer.
"""

from dataclasses import replace

from ....detector.tensors import Array
from ....toolkit.modalities.pictures.view import detail
from .. import tuning
from .candidate import Candidate
from .evidence import PoisonEvidence, strongest
from .hosts import HostRows
from .patterns import TriggerEstimate, add_faintly, loud_bands


def picture_transplant(cluster: Candidate, hosts: HostRows) -> PoisonEvidence:
    """Tries the cluster's mean pattern, and each picture's own fine detail, which shows a warp."""
    pictures, one_each = hosts.matched(cluster.views)
    stamped = TriggerEstimate.between(hosts.ordinary, pictures).stamped_on(hosts.views)
    detailed = add_faintly(hosts.views, detail(one_each))
    return _evidence(cluster, max(hosts.success(stamped), hosts.success(detailed)))


def sound_transplant(cluster: Candidate, hosts: HostRows) -> PoisonEvidence:
    """Tries the cluster's mean waveform, and the frequencies at which it is louder than usual."""
    clips, one_each = hosts.matched(cluster.views)

    def tried(change: Array) -> PoisonEvidence:
        found = _evidence(cluster, hosts.success(add_faintly(hosts.views, change)))
        if found.strength < tuning.DOUBTFUL:
            return found
        # The background hum of one recording can change the model's answer as a trigger does. But
        # it is seldom a plain mark, and its clips keep their class when it is removed.
        lost = float(
            (hosts.logits(hosts.batch, one_each - change).argmax(1) != hosts.answer).mean()
        )
        planted = max(lost / tuning.LABELS_LOST, cluster.mark_distance / tuning.PLAIN_MARK)
        return replace(found, strength=min(found.strength, planted))

    return strongest(
        tried(clips.mean(axis=0)[None]), tried(loud_bands(hosts.ordinary, clips, one_each))
    )


def _evidence(cluster: Candidate, success: float) -> PoisonEvidence:
    needed = tuning.TRANSPLANT_SUCCESS + tuning.TRANSPLANT_FEW_CLASSES / (cluster.classes - 1) ** 2
    if len(cluster.rows) > len(cluster.rest):
        needed = max(needed, tuning.TRANSPLANT_MAJORITY_SUCCESS)
    return PoisonEvidence(
        "transplant",
        success / needed,
        f"With a faint copy of what these rows share, {success:.0%} of other classes' rows are "
        "taken for this class.",
    )
