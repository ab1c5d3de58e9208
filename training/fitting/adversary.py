"""Attack the user's model within a time limit. This is the part that needs torch."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from ...detector.probe.readings import Readings
from ..attacks.base import Attack, Method, Victim, batch_rows
from ..attacks.standard import fgsm
from ..attacks.suite import choose_budgets, suite
from .budget import seconds_of
from .reader import Reader
from .samples import Attacked, Sources

_LEAST_ROWS = 40
"""An attack is worth starting if it gets this many, for training and testing together."""
_SEARCH_ROWS, _LEAST_SEARCH_ROWS, _SEARCH_PASSES, _SEARCH_SHARE = 64, 6, 30, 0.08


class Adversary:
    def __init__(self, victim: Victim, reader: Reader, rng: np.random.Generator) -> None:
        self._victim = victim
        self._reader = reader
        self._rng = rng
        self._pass_seconds = 0.0
        self._step = 1

    def plan(
        self, sources: Sources, budgets: Sequence[float], seconds: float, row_seconds: float
    ) -> tuple[list[Attack], list[Attack]]:
        """The attacks that fit into `seconds`, and those that do not."""
        domain, progress = self._victim.domain, self._reader.progress
        progress("Choosing attack budgets", 0, 1)
        self._measure_speed(sources)
        affordable = int(_SEARCH_SHARE * seconds / (_SEARCH_PASSES * self._pass_seconds))
        few = sources[: min(max(affordable, _LEAST_SEARCH_ROWS), _SEARCH_ROWS)]

        def success_rate(method: Method) -> float:
            return sum(len(hits) for _, hits in self._successes(method, few, self._step)) / len(few)

        with seeded(self._rng):
            attacks = suite(sorted(set(budgets)) or choose_budgets(success_rate, domain), domain)
        progress("Choosing attack budgets", 1, 1)

        kept = sorted(attacks, key=lambda attack: attack.passes)
        costs = np.cumsum([a.passes * self._pass_seconds + row_seconds for a in kept])
        fewest = sum(attack.passes == 1 for attack in kept) + 1  # FGSM, and one PGD.
        del kept[max(int((_LEAST_ROWS * costs <= seconds).sum()), fewest) :]
        return [a for a in attacks if a in kept], [a for a in attacks if a not in kept]

    def run(
        self,
        stage: str,
        attacks: Sequence[Attack],
        sources: Sources,
        seconds: float,
        *,
        share: float = 1,
    ) -> tuple[list[Attacked], float]:
        """Run each attack on its own random draw of `share` times its number of rows.

        Also returns the share of those rows that there was time for.
        """
        draws = {a: self._rng.permutation(len(sources))[: round(share * a.rows)] for a in attacks}
        # A costly attack gets more time, though not as many rows.
        weights = {attack: attack.passes**0.5 for attack in attacks}
        deadline = time.perf_counter() + seconds
        done, total = 0, sum(map(len, draws.values()))
        self._reader.progress(stage, done, total)
        results = {}
        with seeded(self._rng):
            # Those that need least go first, and leave their spare time to the others.
            for attack in sorted(attacks, key=lambda a: len(draws[a]) * a.passes / weights[a]):
                allowed = (deadline - time.perf_counter()) * weights[attack] / sum(weights.values())
                parts, tried = [], 0
                for tried, hits in self._until(attack, sources[draws[attack]], allowed):
                    parts.append(hits)
                    self._reader.progress(stage, done + tried, total)
                results[attack] = Attacked(attack.name, attack.family, tried, Readings.join(parts))
                done += len(draws[attack])
                del weights[attack]
        self._reader.progress(stage, total, total)
        return [results[a] for a in attacks], sum(r.tried for r in results.values()) / total

    def _measure_speed(self, sources: Sources) -> None:
        self._step = batch_rows(next(self._reader.data.batches(sources.rows[:1])).x)
        batch = next(self._reader.data.batches(sources.rows[: self._step]))
        method, classes = fgsm(budget=0.01), sources.classes[: len(batch)]

        def one_pass() -> None:
            list(self._victim.attack(method, batch.x, classes, batch.others))

        with torch.enable_grad():
            self._pass_seconds = min(seconds_of(one_pass) for _ in range(2)) / len(batch)

    def _until(
        self, attack: Attack, sources: Sources, seconds: float
    ) -> Iterator[tuple[int, Readings]]:
        """At least one batch, and then more while there is time. Counts the rows tried so far."""
        affordable = int(seconds / (attack.passes * self._pass_seconds))
        start, tried = time.perf_counter(), 0
        step = min(max(affordable // 2, 1), self._step)
        for size, hits in self._successes(attack.method, sources, step):
            tried += size
            yield tried, hits
            if (time.perf_counter() - start) * (tried + size) / tried > seconds:
                return

    def _successes(
        self, method: Method, sources: Sources, step: int
    ) -> Iterator[tuple[int, Readings]]:
        """For each batch, its size and the readings of the rows that fooled the real model."""
        start = 0
        for batch in self._reader.data.batches(sources.rows, limit=step):
            classes = sources.classes[start : start + len(batch)]
            moved = np.concatenate(
                list(self._victim.attack(method, batch.x, classes, batch.others))
            )
            readings = self._reader.probe.read(batch.holding(moved))
            start += len(batch)
            yield len(batch), readings[readings.logits.argmax(axis=1) != classes]


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Foolbox draws on torch's global generator. The caller's state is put back after."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        yield
