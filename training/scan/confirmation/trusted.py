"""The clean rows that a user gives with `--trusted`, and what they say about a cluster."""

import numpy as np

from ....detector.errors import InputError
from ....detector.outputs import paths_among, within
from ....detector.tensors import Array
from ....toolkit.data.dataset import Dataset, open_dataset
from ....toolkit.data.readers.formats import Data
from ....toolkit.data.splits import Selection
from .. import tuning
from ..clustering.population import MOST_ROWS
from ..features.extraction import Extractor
from ..features.vectors import RowFeatures
from ..probed_set import ProbedSet, labels_of
from .evidence import PoisonEvidence

_MOST_IN_A_CLASS = 200


def require_other_than(given: Data, trusted: Data | None) -> None:
    paths = paths_among(given, trusted)
    if trusted is given or (len(paths) == 2 and within(*paths)):
        raise InputError(
            "the trusted data holds the set itself, so it would clear any poison; "
            "give rows from a source that you trust"
        )


def in_view_of_trusted(evidence: PoisonEvidence, inside: Array, share: float) -> PoisonEvidence:
    """The evidence against a cluster that is `share` of its class and at least doubtful, given
    which of the class's trusted rows fall `inside` it.

    Trusted rows in a cluster clear it. Their absence confirms only a cluster that was already
    doubtful, since a small trusted set misses many natural clusters too.
    """
    found, count = int(inside.sum()), len(inside)
    if found >= max(tuning.TRUSTED_TO_CLEAR, tuning.TRUSTED_SHARE_TO_CLEAR * share * count):
        account = f"{found} of the {count} trusted rows fall among them, so they are natural."
        return PoisonEvidence("trusted", 0, account)
    if found or (1 - share) ** count > tuning.TRUSTED_ABSENCE_CHANCE:
        return evidence
    account = f"{evidence.account} None of the {count} trusted rows falls among them."
    return PoisonEvidence(evidence.test, max(evidence.strength, tuning.CONFIRMED), account)


class Trusted:
    """The user's clean rows, by the class that they have in the set."""

    def __init__(self, given: Data, selection: Selection, probed: ProbedSet) -> None:
        self._probed, preprocessing = probed, probed.data.preprocessing
        try:
            self.data: Dataset = open_dataset(
                given,
                probed.data.inputs,
                preprocessing,
                selection.for_other_data("held out"),
                labels=True,
            )
        except InputError as error:
            raise InputError(f"the trusted data: {error}") from error
        self.data.fewest_values = probed.data.fewest_values
        labels = labels_of(self.data, "the trusted data")
        known = {name: index for index, name in probed.labels.names.items()}
        if unknown := [name for name in labels.names.values() if name not in known]:
            raise InputError(
                f"the trusted data has the label '{unknown[0]}', which the set lacks; label it as "
                f"the set is labelled ({', '.join(list(known)[:6])}{', ...' * (len(known) > 6)})"
            )
        most, rng = min(MOST_ROWS // len(labels.names), _MOST_IN_A_CLASS), np.random.default_rng(0)
        self.rows = {
            known[name]: rng.permutation(np.flatnonzero(labels.indices == index))[:most]
            for index, name in labels.names.items()
        }
        self._extract = Extractor(self.data, probed.plan, probed.probe, probed.reduction)

    def warnings(self) -> list[str]:
        found = [
            f"In the trusted data: {warning}"
            for warning in (*self.data.notes, *self.data.warnings())
        ]
        classes = self._probed.labels.names
        enough = min(tuning.TRUSTED_ENOUGH, MOST_ROWS // len(classes))
        if thin := sum(len(self.rows.get(index, ())) < enough for index in classes):
            found.append(
                f"The trusted data has under {enough} rows for {thin:,} of the {len(classes):,} "
                "classes, and can settle little there."
            )
        return found

    def of_class(self, index: int) -> RowFeatures | None:
        return self._extract(self.rows[index]).features if index in self.rows else None
