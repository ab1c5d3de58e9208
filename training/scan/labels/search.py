"""Check a set's labels, and add what that shows to a scan's findings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ....detector.runtime.options import RuntimeOptions
from ....detector.tensors import Array
from ....toolkit.data.dataset import Dataset
from ....toolkit.progress import Progress
from .. import tuning
from ..clustering.silhouette import silhouette
from ..confirmation.trusted import Trusted
from ..features.encoding import EncoderSession, pictures_of
from ..features.shards import Shards
from ..findings import SUSPECT, Findings, Scatter, score_of
from ..probed_set import ProbedSet
from .check import ContentMap, LabelCheck, check_labels
from .descriptors import Description, describe
from .evidence import crowded_classes
from .relabelled import MarkedRows, RelabelledTest

_CHECKING, _COMPARING = "Checking the labels", "Comparing the rows that look like other classes"
_CLASSES_TO_NAME = 3
_ODDS_PER_WIDTH = 4
"""Log odds are divided by this, so that they give scores like those of a cluster's rows."""


class LabelSearch:
    """Without an encoder it finds wrong labels, but no poison. Its methods change `found`."""

    def __init__(
        self,
        probed: ProbedSet,
        shards: Shards,
        trusted: Trusted | None,
        counts: Array,
        seed: int,
        runtime: RuntimeOptions,
        progress: Progress,
    ) -> None:
        """`counts` has each class's rows."""
        self._probed, self._shards, self._progress = probed, shards, progress
        progress(_CHECKING, 0, 1)
        sample, encoding = shards.even_sample(counts, seed), probed.encoding
        self.by_encoder: LabelCheck | None = None
        self._test: RelabelledTest | None = None
        if encoding.whole:
            content = ContentMap(sample, shards.classes)
            session = EncoderSession(encoding.for_patches(), runtime)

            def described(data: Dataset, rows: Array) -> Iterator[Description]:
                return describe(pictures_of(data, probed.view, rows), session, encoding.side)

            def of_trusted(index: int) -> Iterator[Description]:
                clean = trusted.of_class(index) if trusted else None
                return described(trusted.data, clean.rows) if trusted and clean else iter(())

            self.by_encoder = check = check_labels(shards, sample, content)
            self._test = RelabelledTest(
                shards,
                sample,
                content,
                check,
                partial(described, probed.data),
                of_trusted,
                progress,
                large=encoding.of_photographs,
            )
        checks = [self.by_encoder] if self.by_encoder else []
        if not any(check.reliable for check in checks):
            content = ContentMap(sample, shards.classes, probed.layout.activations)
            checks.append(check_labels(shards, sample, content))
        self.best = max(checks, key=lambda check: check.kappa)
        """The check that lists the wrong labels."""
        progress(_CHECKING, 1, 1)

    def add_poison(self, found: Findings, classes: Sequence[int]) -> None:
        """A class is tested again until it gives no more, since it may hold several triggers."""
        if not (test := self._test):
            return
        for done, index in enumerate(classes):
            self._progress(_COMPARING, done, len(classes))
            if found.classes[index].status == "poisoned":
                self._add(found, index, test.poison(index, found.suspects, like_suspects=True))
            for _ in range(tuning.ROUNDS):
                if not self._add(found, index, test.poison(index, found.suspects)):
                    break
            self._progress(_COMPARING, done + 1, len(classes))

    def rank(self, found: Findings) -> None:
        """Put the foreign rows high among those that are not suspects."""
        rows = self.best.ranked(~found.suspects)
        found.scores[rows] = np.maximum(found.scores[rows], SUSPECT * self.best.doubt(rows))

    def doubts(self, found: Findings) -> list[str]:
        """A trigger that no descriptor shows still leaves its class with too many foreign rows."""
        if not (self._test and self.by_encoder and self.by_encoder.reliable):
            return []
        labels, left = self._probed.labels, ~found.suspects & ~np.isnan(found.scores)
        crowded = crowded_classes(self.by_encoder, labels.indices, left)
        plain = left & self.by_encoder.plainly_foreign
        return [
            f"Class '{labels.names[index]}' has {count:,} rows that plainly look like other "
            f"classes, where about {max(expected, 1):,.0f} would be usual. No mark was found on "
            "them, so they are either wrongly labelled, or poison whose trigger is too faint to "
            "see. Look at them in mislabelled.csv."
            for index, (count, expected) in sorted(crowded.items(), key=lambda item: -item[1][0])
            if not (
                found.classes[index].status == "doubtful"
                or self._test.neighbours.are_one_kind(index, plain)
            )
        ][:_CLASSES_TO_NAME]

    def _add(self, found: Findings, index: int, marked: MarkedRows | None) -> bool:
        """Returns whether there are new suspects."""
        earlier = found.classes[index]
        confirmed = bool(marked and marked.evidence.strength >= tuning.CONFIRMED)
        if not marked or (earlier.status == "poisoned" and not confirmed):
            return False
        if marked.evidence.test == "trusted":
            found.classes[index] = replace(earlier, cleared=True)
            return False
        scores = score_of(marked.log_odds / _ODDS_PER_WIDTH)
        found.scores[marked.rows] = scores if confirmed else SUSPECT * scores
        if earlier.status == "poisoned":
            found.classes[index] = replace(earlier, places=earlier.places or marked.places)
            return True
        sample = self._shards.sample(index)
        positions = marked.positions[np.searchsorted(marked.rows, sample.rows)]
        found.classes[index] = replace(
            earlier,
            status="poisoned" if confirmed else "doubtful",
            silhouette=silhouette(marked.positions, marked.log_odds > 0),
            evidence=marked.evidence,
            scatter=Scatter.of(sample, positions),
            places=marked.places,
        )
        return confirmed
