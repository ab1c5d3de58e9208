"""The `relabelled` test: look in each class for rows that look like other classes and share a mark.

An attacker who relabels rows must mark them too, or the model learns no backdoor. Rows that are
merely mislabelled share nothing that the rows which look like them lack.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....detector.tensors import Array
from ....toolkit.progress import Progress
from .. import tuning
from ..confirmation.evidence import PoisonEvidence
from ..confirmation.trusted import in_view_of_trusted
from ..features.shards import Shards
from ..features.vectors import RowFeatures
from .check import ContentMap, LabelCheck
from .descriptors import Description
from .evidence import (
    FOREIGN,
    LOOKALIKE,
    OTHER,
    OWN,
    REJECTED,
    Comparison,
    in_view_of_content,
    relabelling_evidence,
)
from .mixture import poison_log_odds
from .neighbours import Neighbours
from .shared_mark import STICKER
from .stickers import Box

Describe = Callable[[Array], Iterator[Description]]
"""Describes these rows of the data, in order."""

_OWN_REFERENCES, _PLACES = 40, 12


@dataclass(frozen=True)
class MarkedRows:
    """The poison of one class, with what is known of all the rows that were still unsuspected."""

    evidence: PoisonEvidence
    rows: Array
    positions: Array
    """Along the mark."""
    log_odds: Array
    """That a row is poison."""
    places: dict[int, Box]
    """Where the mark lies in some of the suspects."""


class RelabelledTest:
    """The test, for any class. The classes share a sample of rows whose labels are accepted."""

    def __init__(
        self,
        shards: Shards,
        sample: RowFeatures,
        content: ContentMap,
        check: LabelCheck,
        describe: Describe,
        trusted: Callable[[int], Iterator[Description]],
        progress: Progress,
        *,
        large: bool,
    ) -> None:
        """`sample` has rows of all the classes, in random order.

        `trusted` describes a class's trusted rows, if there are any.
        """
        self._classes, self._check, self._describe = shards.classes, check, describe
        self._sample, self._trusted, self._progress = sample.rows, trusted, progress
        # Larger pictures cost more to describe. Only a faint mark needs many, and a reliable head.
        few = large or not check.reliable
        self._most_foreign, self._most_references = (100, 250) if few else (400, 500)
        self.neighbours = Neighbours(shards, sample, content, check, self._most_foreign)
        self._accepted = self.neighbours.accepted

    def poison(
        self, index: int, suspects: Array, *, like_suspects: bool = False
    ) -> MarkedRows | None:
        """Further poison in the class, or a doubt. `suspects` masks the rows found already.

        With `like_suspects` those help to learn the mark, so that even a few more can be found.
        """
        foreign, lookalikes = self.neighbours.distinct_foreign(index, ~suspects)
        if like_suspects and 0 < len(foreign) < self._most_foreign:
            known = self.neighbours.distinct_foreign(index, suspects)
            foreign, lookalikes = (
                np.concatenate(parts)[: self._most_foreign]
                for parts in zip((foreign, lookalikes), known, strict=True)
            )
        own = self._accepted[self._classes[self._accepted] == index][:_OWN_REFERENCES]
        if min(len(foreign), len(own)) < tuning.FOREIGN_ROWS:
            return None
        compared = self._comparison(index, foreign, lookalikes, own)
        # The class's own rows are not learnt from, so that they show whether the mark is its look.
        mark, positions = compared.learn(
            compared.groups == FOREIGN, ignoring=compared.groups == OWN
        )
        evidence, marked = relabelling_evidence(mark.kind, positions, compared, self._check)
        one_source = self.neighbours.are_alike(index, lookalikes[marked[: len(foreign)]])
        evidence = in_view_of_content(
            evidence, mark, one_source=one_source, reliable=self._check.reliable
        )
        if evidence.strength < tuning.DOUBTFUL or suspects[compared.rows[marked]].all():
            return None
        return self._marked_rows(index, suspects, compared, marked, evidence)

    @cached_property
    def _references(self) -> dict[int, Description]:
        rejected = self._sample[self._check.foreign[self._sample]]
        rows = np.r_[
            self._accepted[: self._most_references], rejected[: self._most_references // 5]
        ]
        return dict(zip(rows.tolist(), self._describe(rows), strict=True))

    def _comparison(self, index: int, foreign: Array, lookalikes: Array, own: Array) -> Comparison:
        classes, references = self._classes, self._references
        lookalikes = np.unique(lookalikes)
        # If this class is nearly all of the set, the shared references have too few of the others.
        enough = self._accepted[classes[self._accepted] != index][: tuning.CLASS_ROWS].tolist()
        others = np.array([r for r in dict.fromkeys([*references, *enough]) if classes[r] != index])
        others = others[~np.isin(others, lookalikes)]
        rejected = self._check.foreign[others]
        parts = {
            FOREIGN: foreign,
            LOOKALIKE: lookalikes,
            OWN: own,
            OTHER: others[~rejected],
            REJECTED: others[rejected],
        }
        rows = np.concatenate(list(parts.values()))
        groups = np.repeat(list(parts), list(map(len, parts.values())))
        new = rows[~np.isin(rows, list(references))]
        known = references | dict(zip(new.tolist(), self._describe(new), strict=True))
        return Comparison(rows, [known[row] for row in rows.tolist()], groups)

    def _marked_rows(
        self,
        index: int,
        suspects: Array,
        compared: Comparison,
        marked: Array,
        evidence: PoisonEvidence,
    ) -> MarkedRows | None:
        """Learn the mark again without the foreign rows that lack it, and score the class."""
        check, classes = self._check, self._classes
        mark, learnt = compared.learn(marked, ignoring=(compared.groups == FOREIGN) & ~marked)
        known = dict(zip(compared.rows.tolist(), learnt.tolist(), strict=True))
        rows = np.flatnonzero((classes == index) & ~np.isnan(check.margin) & ~suspects)
        rest = rows[~np.isin(rows, list(known))]
        for done, picture in enumerate(self._describe(rest)):
            known[int(rest[done])] = mark.position(picture)
            self._progress("Looking for the mark in the whole class", done + 1, len(rest))
        positions = np.array([known[row] for row in rows.tolist()])
        usual = check.foreignness[self._sample[classes[self._sample] != index]]
        log_odds = poison_log_odds(check.foreignness[rows], positions, learnt[marked], usual)
        if not len(found := rows[log_odds > 0]):
            return None
        if trusted := list(map(mark.position, self._trusted(index))):
            inside = np.array(trusted) > np.median(learnt[marked]) / 2
            evidence = in_view_of_trusted(evidence, inside, len(found) / len(rows))
        shown = np.random.default_rng(0).permutation(found)[: _PLACES * (mark.kind == STICKER)]
        places = dict(zip(shown.tolist(), map(mark.place, self._describe(shown)), strict=True))
        return MarkedRows(evidence, rows, positions, log_odds, places)
