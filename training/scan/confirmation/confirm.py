"""Put a cluster to every test that suits its kind of data."""

from .. import tuning
from ..clustering.population import Population
from ..features.vectors import RowFeatures
from ..subject import Subject
from .candidate import Candidate
from .evidence import PoisonEvidence, strongest
from .foreign import foreign
from .hosts import HostRows
from .overlay import overlay
from .stamp import picture_stamp, sound_stamp
from .transplant import picture_transplant, sound_transplant


def strongest_evidence(
    subject: Subject,
    population: Population,
    hosts: HostRows | None,
    index: int,
    rows: RowFeatures,
    rest: RowFeatures,
) -> PoisonEvidence:
    """Against the cluster `rows` in the class `index`, whose other rows are the `rest`."""
    found = foreign(population, index, rows, rest)
    if hosts is None:
        return found
    cluster = Candidate(subject, population, index, rows, rest)
    if subject.view.is_sound:
        return strongest(found, sound_transplant(cluster, hosts), sound_stamp(cluster))
    found = strongest(found, picture_transplant(cluster, hosts))
    if not subject.view.is_picture or found.strength >= tuning.CONFIRMED:
        return found
    return strongest(found, overlay(cluster, hosts), picture_stamp(cluster))
