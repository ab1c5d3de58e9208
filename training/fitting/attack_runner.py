"""Attack the user's model within a time limit. This is the part that needs torch."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from ...detector.probe.statistics import LayerStatistics
from ...detector.tensors import Array
from ...toolkit.attacks.base import Attack, Differentiable, Method, batch_rows, seeded
from ...toolkit.attacks.standard import fgsm
from ...toolkit.attacks.suite import choose_epsilons
from .attack_results import AttackResult, AttackSources, Watch
from .budget import seconds_of
from .reader import ProbeReader

_SEARCH_ROWS, _LEAST_SEARCH_ROWS, _SEARCH_PASSES = 64, 6, 30
_WARMING_SECONDS = 5
"""A first pass that is shorter than this may be mostly torch warming up."""


class AttackRunner:
    """Runs attacks on rows of a data set, and keeps the statistics of those that succeed."""

    def __init__(
        self,
        model: Differentiable,
        reader: ProbeReader,
        rng: np.random.Generator,
        sources: AttackSources,
    ) -> None:
        """It times the model on the first of `sources`."""
        self._model, self._reader, self._rng = model, reader, rng
        self._step = batch_rows(next(reader.data.batches(sources.rows[:1])).x)
        batch = next(reader.data.batches(sources.rows[: self._step]))
        method, classes = fgsm(epsilon=0.01), sources.classes[: len(batch)]

        def one_pass() -> None:
            model.attack(method, batch.x, classes, batch.others)

        with seeded(rng):
            seconds = seconds_of(one_pass)
            if seconds < _WARMING_SECONDS:
                seconds = min(seconds, seconds_of(one_pass))
        self._pass_seconds = seconds / len(batch)

    def choose_epsilons(self, sources: AttackSources, seconds: float) -> list[float]:
        self._reader.progress("Choosing the attacks' epsilons", 0, 1)
        affordable = int(seconds / (_SEARCH_PASSES * self._pass_seconds))
        few = sources[: min(max(affordable, _LEAST_SEARCH_ROWS), _SEARCH_ROWS)]

        def success_rate(method: Method) -> float:
            return sum(len(x) for _, _, x, _ in self._successes(method, few, self._step)) / len(few)

        with seeded(self._rng):
            epsilons = choose_epsilons(success_rate, self._model.domain)
        self._reader.progress("Choosing the attacks' epsilons", 1, 1)
        return epsilons

    def affordable(
        self, attacks: Sequence[Attack], seconds: float, row_seconds: float, *, least_rows: int
    ) -> tuple[list[Attack], list[Attack]]:
        """The attacks that get `least_rows` each within `seconds`, and those that do not."""
        kept = sorted(attacks, key=lambda attack: attack.passes)
        costs = np.cumsum([a.passes * self._pass_seconds + row_seconds for a in kept])
        fewest = sum(attack.passes == 1 for attack in kept) + 1  # FGSM, and one more.
        del kept[max(int((least_rows * costs <= seconds).sum()), fewest) :]
        return [a for a in attacks if a in kept], [a for a in attacks if a not in kept]

    def run(
        self,
        stage: str,
        attacks: Sequence[Attack],
        sources: AttackSources,
        seconds: float,
        *,
        share: float = 1,
        least_rows: int = 1,
        watch: Watch | None = None,
    ) -> tuple[list[AttackResult], float]:
        """Run each attack on its own random draw of `share` times its number of rows.

        Also returns the share of those rows that there was time for.
        """
        draws = {a: self._rng.permutation(len(sources))[: round(share * a.rows)] for a in attacks}
        # A costly attack gets more time, though not as many rows.
        weights = {attack: attack.priority * attack.passes**0.5 for attack in attacks}
        deadline = time.perf_counter() + seconds
        done, total = 0, sum(map(len, draws.values()))
        self._reader.progress(stage, done, total)
        results = {}
        with seeded(self._rng):
            # Those that need least go first, and leave their spare time to the others.
            for attack in sorted(attacks, key=lambda a: len(draws[a]) * a.passes / weights[a]):
                allowed = (deadline - time.perf_counter()) * weights[attack] / sum(weights.values())
                parts, tried = [], 0
                batches = self._until(attack, sources[draws[attack]], allowed, least_rows)
                for tried, before, after, hits in batches:
                    parts.append(hits)
                    if watch:
                        watch(attack.name, before, after)
                    self._reader.progress(stage, done + tried, total)
                results[attack] = AttackResult(
                    attack.name, attack.family, tried, LayerStatistics.join(parts)
                )
                done += len(draws[attack])
                del weights[attack]
        self._reader.progress(stage, total, total)
        return [results[a] for a in attacks], sum(r.tried for r in results.values()) / total

    def _until(
        self, attack: Attack, sources: AttackSources, seconds: float, least_rows: int
    ) -> Iterator[tuple[int, Array, Array, LayerStatistics]]:
        """At least one batch, and then more while there is time. Counts the rows tried so far."""
        affordable = int(seconds / (attack.passes * self._pass_seconds))
        start, tried = time.perf_counter(), 0
        step = min(max(affordable // 2, least_rows), self._step)
        for size, before, after, hits in self._successes(attack.method, sources, step):
            tried += size
            yield tried, before, after, hits
            if (time.perf_counter() - start) * (tried + size) / tried > seconds:
                return

    def _successes(
        self, method: Method, sources: AttackSources, step: int
    ) -> Iterator[tuple[int, Array, Array, LayerStatistics]]:
        """For each batch, its size, and of the real successes: before, after, the readings."""
        start = 0
        for batch in self._reader.data.batches(sources.rows, limit=step):
            classes = sources.classes[start : start + len(batch)]
            moved = self._model.attack(method, batch.x, classes, batch.others)
            statistics = self._reader.probe.read(batch.holding(moved))
            start += len(batch)
            fooled = statistics.logits.argmax(axis=1) != classes
            yield len(batch), batch.x[fooled], moved[fooled], statistics[fooled]
