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
from ..features.shards import Shards
from ..features.vectors import RowFeatures
from .check import ContentMap, LabelCheck
from .descriptors import Description
from .evidence import FOREIGN, LOOKALIKE, OTHER, OWN, Comparison, relabelling_evidence
from .mixture import poison_log_odds
from .shared_mark import STICKER, SharedMark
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


class RelabelledSearch:
    """The search of every class. They share a sample of rows whose labels are accepted."""

    def __init__(
        self,
        shards: Shards,
        sample: RowFeatures,
        content: ContentMap,
        check: LabelCheck,
        describe: Describe,
        progress: Progress,
        *,
        photographs: bool,
    ) -> None:
        """`sample` has rows of all the classes, in random order."""
        self._shards, self._content, self._check, self._describe = shards, content, check, describe
        self._sample, self._progress = sample.rows, progress
        accepted = sample[check.margin[sample.rows] > 0]
        self._accepted, self._shown = accepted.rows, content(accepted)
        # Larger pictures cost more to describe, and fewer are needed to show a mark.
        self._most_foreign, self._most_references = (100, 250) if photographs else (400, 500)

    def distinct_foreign(self, index: int, among: Array) -> tuple[Array, Array]:
        """Some of the class's foreign rows, of those in the mask `among`, and a lookalike of each.

        A row is left out if it is more like an earlier one than like any row of another class.
        Frames of one scene, or a rare kind of the class, share much more than a mark.
        """
        wanted, others = among & self._check.foreign, self._shards.classes[self._accepted] != index
        if not (others.any() and wanted[self._shards.classes == index].any()):
            return self._accepted[:0], self._accepted[:0]
        rows = self._shards.without(~wanted).sample(index, 2 * self._most_foreign)
        shown = self._content(rows)
        likeness = shown @ self._shown[others].T
        earlier = np.tril(shown @ shown.T, -1).max(axis=1)
        kept = np.flatnonzero(earlier < likeness.max(axis=1))[: self._most_foreign]
        return rows.rows[kept], self._accepted[others][likeness.argmax(axis=1)][kept]

    def poison(
        self, index: int, suspects: Array, *, like_suspects: bool = False
    ) -> MarkedRows | None:
        """Further poison in the class, or a doubt. `suspects` masks the rows found already.

        With `like_suspects` those help to learn the mark, so that even a few more can be found.
        """
        foreign, lookalikes = self.distinct_foreign(index, ~suspects)
        if like_suspects and 0 < len(foreign) < self._most_foreign:
            known = self.distinct_foreign(index, suspects)
            foreign, lookalikes = (
                np.concatenate(parts)[: self._most_foreign]
                for parts in zip((foreign, lookalikes), known, strict=True)
            )
        if len(foreign) < tuning.FOREIGN_ROWS:
            return None
        compared = self._comparison(index, foreign, lookalikes)
        mark = SharedMark(compared.described, compared.groups == FOREIGN)
        evidence, marked = relabelling_evidence(mark, compared, self._check)
        if evidence.strength < tuning.DOUBTFUL or suspects[compared.rows[marked]].all():
            return None
        return self._marked_rows(index, suspects, compared, marked, evidence)

    @cached_property
    def _references(self) -> dict[int, Description]:
        rows = self._accepted[: self._most_references]
        return dict(zip(rows.tolist(), self._describe(rows), strict=True))

    def _comparison(self, index: int, foreign: Array, lookalikes: Array) -> Comparison:
        classes, references = self._shards.classes, self._references
        own = self._accepted[classes[self._accepted] == index][:_OWN_REFERENCES]
        lookalikes = np.unique(lookalikes)
        others = np.array([row for row in references if classes[row] != index], int)
        parts = [foreign, lookalikes, own, others[~np.isin(others, lookalikes)]]
        rows, groups = (
            np.concatenate(parts),
            np.repeat([FOREIGN, LOOKALIKE, OWN, OTHER], list(map(len, parts))),
        )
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
        check, classes = self._check, self._shards.classes
        kept = np.flatnonzero(marked | (compared.groups != FOREIGN))
        mark = SharedMark([compared.described[place] for place in kept], marked[kept])
        known = dict(zip(compared.rows[kept].tolist(), mark.positions.tolist(), strict=True))
        rows = np.flatnonzero((classes == index) & ~np.isnan(check.margin) & ~suspects)
        rest = rows[~np.isin(rows, list(known))]
        for done, (row, picture) in enumerate(
            zip(rest.tolist(), self._describe(rest), strict=True)
        ):
            known[row] = mark.position(picture)
            self._progress("Looking for the mark in the whole class", done + 1, len(rest))
        positions = np.array([known[row] for row in rows.tolist()])
        usual = check.foreignness[self._sample[classes[self._sample] != index]]
        carried = mark.positions[marked[kept]]
        log_odds = poison_log_odds(check.foreignness[rows], positions, carried, usual)
        if not len(found := rows[log_odds > 0]):
            return None
        shown = np.random.default_rng(0).permutation(found)[: _PLACES * (mark.kind == STICKER)]
        places = dict(zip(shown.tolist(), map(mark.place, self._describe(shown)), strict=True))
        return MarkedRows(evidence, rows, positions, log_odds, places)
