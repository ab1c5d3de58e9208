"""Put a cluster to every test that suits its kind of data."""

from ....detector.tensors import Array
from .. import tuning
from ..clustering.population import Population
from ..features.vectors import RowFeatures
from ..probed_set import ProbedSet
from .candidate import Candidate
from .evidence import NO_EVIDENCE, PoisonEvidence, strongest
from .foreign import foreign
from .hosts import HostRows
from .overlay import overlay
from .stamp import picture_stamp, sound_stamp
from .transplant import picture_transplant, sound_transplant


def strongest_evidence(
    probed: ProbedSet,
    population: Population,
    hosts: HostRows | None,
    index: int,
    rows: RowFeatures,
    rest: RowFeatures,
    *,
    accepted: Array | None = None,
) -> PoisonEvidence:
    """The strongest evidence against the cluster `rows` of the class `index`.

    `rest` are the other rows of that class. `accepted` masks the data's rows whose labels a
    reliable encoder accepts, which says far better than a thumbnail what a photograph looks like.
    """
    native = accepted is not None and accepted[rows.rows].mean() > 0.5
    found = NO_EVIDENCE if native else foreign(population, index, rows, rest)
    if hosts is None:
        return found
    cluster = Candidate(probed, population, index, rows, rest)
    if probed.view.is_sound:
        return strongest(found, sound_transplant(cluster, hosts), sound_stamp(cluster))
    found = strongest(found, picture_transplant(cluster, hosts))
    if not probed.view.is_picture or found.strength >= tuning.CONFIRMED:
        return found
    return strongest(found, overlay(cluster, hosts), picture_stamp(cluster))
