"""Tests of a cluster that move what its rows share onto other classes' rows, and ask the model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.cluster import KMeans

from ...detector.batch import Batch
from ...detector.tensors import Array
from .background import Background
from .evidence import NONE, Evidence, strongest
from .features import Features
from .likeness import FEWEST_ROWS, foreign_and_marked, mark_distance
from .media import Pictures, detail
from .patterns import Pattern, contrast, faintly
from .subject import Subject

_CARRIERS, _FIRST_CARRIERS = 48, 12
_MOST_ROWS, _MOST_VALUES = 256, 2**24
_MOST_LOOKS, _SCENES = 1000, 4


@dataclass(frozen=True)
class _Others:
    """Pictures of the other classes, which the model gets right."""

    index: int
    pictures: Array
    carriers: Array
    """Those with the most contrast, which a faint change should not overturn."""
    batch: Batch
    """The carriers, as the model takes them."""


class Examiner:
    def __init__(self, subject: Subject, background: Background, answers: Array) -> None:
        """`answers` has the model's own class for each of the data's."""
        self._subject, self._background, self._answers = subject, background, answers
        self._most = min(max(_MOST_VALUES // subject.row_values, _CARRIERS), _MOST_ROWS)

    def __call__(self, index: int, cluster: Features, rest: Features) -> Evidence:
        found = foreign_and_marked(self._background, index, cluster, rest)
        medium = self._subject.medium
        if not isinstance(medium, Pictures) or not (others := self._others(index)):
            return found
        batch = self._subject.data.sample(cluster.rows[: self._most])
        pictures = medium.view(batch.x)
        return strongest(
            found,
            self._transplant(others, pictures),
            self._overlay(others, pictures, batch),
            self._stamp(index, cluster, rest, pictures),
        )

    def _transplant(self, others: _Others, pictures: Array) -> Evidence:
        """At full strength, any class's mean picture would draw the model's answer."""
        carriers = others.carriers
        stamped = Pattern.between(others.pictures, pictures).stamped_on(carriers)
        grained = faintly(carriers, detail(pictures[np.arange(len(carriers)) % len(pictures)]))
        share = max(self._follows(others, stamped), self._follows(others, grained))
        return Evidence(
            "transplant",
            share / 0.6,
            f"A faint copy of what they share, laid on rows of other classes, makes the model "
            f"answer this class for {share:.0%} of them.",
        )

    def _overlay(self, others: _Others, pictures: Array, batch: Batch) -> Evidence:
        """A trigger as strong as the picture, such as a reflection. There may be several."""
        looks = self._background.looks[self._background.classes != others.index][:_MOST_LOOKS]

        def test(chosen: Array) -> tuple[Evidence, float]:
            pattern = Pattern.between(others.pictures, pictures[chosen])
            bare = pattern.lifted_from(pictures[chosen[:_CARRIERS]])
            mixed = self._mixed(bare, looks)
            if (
                mixed < 0.4
                or (share := self._follows(others, pattern.laid_on(others.carriers))) < 0.4
            ):
                return NONE, mixed
            logits = self._logits(batch[chosen[:_CARRIERS]], bare)
            lost = float((logits.argmax(axis=1) != self._answers[others.index]).mean())
            # Taking a natural cluster's mean away leaves mush, of which the model is unsure.
            sure = _margin(logits) / (_margin(self._subject.logits(others.batch)) + 1e-9)
            return Evidence(
                "overlay",
                min(mixed / 0.55, share / 0.6, lost / 0.8, sure / 0.3),
                f"They are ordinary pictures under a common layer. With it lifted, {lost:.0%} of "
                f"them get another class; laid on other classes, it gives {share:.0%} this one.",
            ), mixed

        whole, mixed = test(np.arange(len(pictures)))
        own = self._looks(pictures)
        if mixed < 0.4 or len(np.unique(own, axis=0)) < 3 * FEWEST_ROWS:
            return whole
        scenes = KMeans(_SCENES, n_init=2, random_state=0).fit_predict(own)
        groups = (np.flatnonzero(scenes == scene) for scene in range(_SCENES))
        return strongest(whole, *(test(rows)[0] for rows in groups if len(rows) >= FEWEST_ROWS))

    def _stamp(self, index: int, cluster: Features, rest: Features, pictures: Array) -> Evidence:
        """Poison that keeps its true label, and that the model may not have learnt."""
        if min(len(cluster), len(rest)) < FEWEST_ROWS:
            return NONE
        if (distance := mark_distance(self._background, index, cluster, rest)) < 3.5:
            return NONE
        plain = self._subject.medium.view(self._subject.data.sample(rest.rows[: self._most]).x)
        count, shift = (
            min(len(pictures), len(plain), 64),
            pictures.mean(axis=0) - plain.mean(axis=0),
        )
        mixed = self._mixed(np.clip(pictures[:count] - shift, 0, 1), self._looks(plain[:count]))
        return Evidence(
            "stamp",
            min(distance / 4.5, mixed / 0.5),
            f"They carry a mark that lies {distance:.1f} deviations from all other rows. Without "
            "it, they look like the rest of the class.",
        )

    def _follows(self, others: _Others, marked: Array) -> float:
        """The share that the model gives to the class. A first few settle a hopeless case."""
        hits: list[bool] = []
        for part in (slice(_FIRST_CARRIERS), slice(_FIRST_CARRIERS, None)):
            answers = self._logits(others.batch[part], marked[part]).argmax(axis=1)
            hits += (answers == self._answers[others.index]).tolist()
            if np.mean(hits) < 0.2:
                break
        return float(np.mean(hits))

    def _mixed(self, pictures: Array, pool: Array) -> float:
        """The share of the pictures that are more like one in the pool than like one another."""
        looks = self._looks(pictures)
        mutual = looks @ looks.T
        np.fill_diagonal(mutual, -np.inf)
        return float(((looks @ pool.T).max(axis=1) > mutual.max(axis=1)).mean())

    def _looks(self, pictures: Array) -> Array:
        return self._background.looks_of(Pictures.content(pictures))

    def _logits(self, batch: Batch, pictures: Array) -> Array:
        assert isinstance(self._subject.medium, Pictures)
        return self._subject.logits(batch.holding(self._subject.medium.rows(pictures)))

    def _others(self, index: int) -> _Others | None:
        if not self._pool:
            return None
        batch, pictures, answers = self._pool
        usable = np.flatnonzero(answers != self._answers[index])
        if len(usable) < 2 * _FIRST_CARRIERS:
            return None
        first = usable[: 2 * _CARRIERS]
        chosen = first[np.argsort(-contrast(pictures[first]).ravel())[:_CARRIERS]]
        return _Others(index, pictures[usable], pictures[chosen], batch[chosen])

    @cached_property
    def _pool(self) -> tuple[Batch, Array, Array] | None:
        background = self._background
        right = np.flatnonzero(background.predicted == self._answers[background.classes])
        if not len(right := right[: 2 * self._most]):
            return None
        batch = self._subject.data.sample(background.rows[right])
        return batch, self._subject.medium.view(batch.x), background.predicted[right]


def _margin(logits: Array) -> float:
    return float(np.median(np.diff(np.sort(logits, axis=1)[:, -2:], axis=1)))
