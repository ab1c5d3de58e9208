"""Attack the user's model, and learn from the attacks. This is the part that needs torch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from ...detector.features import FeatureMap
from ...detector.heads.base import Head
from ...detector.probe.readings import Readings
from ...detector.tensors import Array
from ..attacks.base import Attack, Method, Victim
from ..attacks.suite import choose_budgets, suite
from .mlp import train_mlp
from .reader import Reader
from .samples import Attacked, Sources

MIN_SUCCESSES = 20

_BUDGET_ROWS = 64


class Adversary:
    def __init__(
        self, victim: Victim, reader: Reader, budgets: Sequence[float], rng: np.random.Generator
    ) -> None:
        self._victim = victim
        self._reader = reader
        self._budgets = sorted(set(budgets))
        self._rng = rng

    def plan(self, sources: Sources) -> list[Attack]:
        x, classes = sources.x[:_BUDGET_ROWS], sources.classes[:_BUDGET_ROWS]

        def success_rate(method: Method) -> float:
            return sum(len(hits) for _, hits in self._successes(method, x, classes)) / len(x)

        domain, progress = self._victim.domain, self._reader.progress
        progress("Choosing attack budgets", 0, 1)
        with self._seeded():
            budgets = self._budgets or choose_budgets(success_rate, domain)
        progress("Choosing attack budgets", 1, 1)
        return suite(budgets, domain)

    def run(
        self, stage: str, attacks: Sequence[Attack], sources: Sources, *, share: float = 1
    ) -> list[Attacked]:
        """Run each attack on its own random draw of `share` times its number of rows."""
        draws = [self._rng.permutation(len(sources.x))[: round(share * a.rows)] for a in attacks]
        done, total = 0, sum(map(len, draws))
        self._reader.progress(stage, done, total)
        results = []
        with self._seeded():
            for attack, rows in zip(attacks, draws, strict=True):
                parts = []
                batches = self._successes(attack.method, sources.x[rows], sources.classes[rows])
                for tried, hits in batches:
                    parts.append(hits)
                    done += tried
                    self._reader.progress(stage, done, total)
                results.append(
                    Attacked(attack.name, attack.family, len(rows), Readings.join(parts))
                )
        return results

    def train_heads(
        self, attacked: Sequence[Attacked], harmless: Readings, features: FeatureMap
    ) -> tuple[dict[str, Head], list[str]]:
        """A head for each family that has enough successes, and a note on each of the others."""
        heads: dict[str, Head] = {}
        notes = []
        negatives = _finite(features.apply(harmless).vector)
        families = list(dict.fromkeys(attack.family for attack in attacked))
        for done, family in enumerate(families):
            self._reader.progress("Training the heads", done, len(families))
            hits = Readings.join([a.successes for a in attacked if a.family == family])
            positives = _finite(features.apply(hits).vector)
            if len(positives) < MIN_SUCCESSES:
                notes.append(
                    f"The {family} head is off: only {len(positives)} {family} attacks "
                    f"succeeded, and it needs {MIN_SUCCESSES} to learn from."
                )
                continue
            with self._seeded():
                heads[family] = train_mlp(negatives, positives)
        self._reader.progress("Training the heads", len(families), len(families))
        return heads, notes

    def _successes(
        self, method: Method, x: Array, classes: Array
    ) -> Iterator[tuple[int, Readings]]:
        """For each batch, its size and the readings of the rows that fooled the real model."""
        start = 0
        for batch in self._victim.attack(method, x, classes):
            _, readings = self._reader.probe.run(batch)
            fooled = readings.logits.argmax(axis=1) != classes[start : start + len(batch)]
            start += len(batch)
            yield len(batch), readings[fooled]

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """Foolbox draws on torch's global generator. The caller's state is put back after."""
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(int(self._rng.integers(2**63)))
            yield


def _finite(vectors: Array) -> Array:
    kept: Array = vectors[np.isfinite(vectors).all(axis=1)]
    return kept
