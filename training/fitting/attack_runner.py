"""Attack the user's model within a time limit. This is the part that needs torch."""

import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ...detector.batch import Batch
from ...detector.probe.run import Probe
from ...detector.probe.statistics import LayerStatistics
from ...detector.tensors import Array
from ...toolkit.attacks.base import Attack, Differentiable, Method, batch_rows, seeded
from ...toolkit.attacks.standard import fgsm
from ...toolkit.attacks.suite import choose_epsilons
from ...toolkit.data.dataset import Dataset
from ...toolkit.progress import Progress
from .attack_results import AttackResult, AttackSources, Watch
from .budget import seconds_of

_SEARCH_ROWS, _LEAST_SEARCH_ROWS, _SEARCH_PASSES = 64, 6, 30
_TRIES_FOR_A_SUCCESS = 4
_BESIDES_FGSM = 2
"""This many more attacks are run, however short the time."""
_WARMING_SECONDS = 5
"""A first pass that is shorter than this may be mostly torch warming up."""


class AttackRunner:
    """Runs attacks on rows of a data set, and keeps the statistics of those that succeed."""

    def __init__(
        self,
        model: Differentiable,
        data: Dataset,
        sources: AttackSources,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        """It times the model on the first of `sources`."""
        self._model, self._data, self._rng, self._progress = model, data, rng, progress
        self._step = batch_rows(next(data.batches(sources.rows[:1])).x)
        batch = next(data.batches(sources.rows[: self._step]))
        method, classes = fgsm(epsilon=0.01), sources.classes[: len(batch)]

        def one_pass() -> None:
            model.attack(method, batch.x, classes, batch.others)

        with seeded(rng):
            seconds = seconds_of(one_pass)
            if seconds < _WARMING_SECONDS:
                seconds = min(seconds, seconds_of(one_pass))
        self._pass_seconds = seconds / len(batch)

    def choose_epsilons(
        self, predict: Callable[[Batch], Array], sources: AttackSources, seconds: float
    ) -> list[float]:
        self._progress("Choosing the attacks' epsilons", 0, 1)
        affordable = int(seconds / (_SEARCH_PASSES * self._pass_seconds))
        few = sources[: min(max(affordable, _LEAST_SEARCH_ROWS), _SEARCH_ROWS)]

        def success_rate(method: Method) -> float:
            attacked = self._attacked(method, few, self._step)
            fooled = [predict(after) != classes for _, after, classes in attacked]
            return float(np.concatenate(fooled).mean())

        with seeded(self._rng):
            epsilons = choose_epsilons(success_rate, self._model.domain)
        self._progress("Choosing the attacks' epsilons", 1, 1)
        return epsilons

    def affordable(
        self, attacks: Sequence[Attack], seconds: float, row_seconds: float, *, least_rows: int
    ) -> tuple[list[Attack], list[Attack]]:
        """The attacks that get `least_rows` each within `seconds`, and those that do not."""
        kept = sorted(attacks, key=lambda attack: attack.passes)
        costs = np.cumsum([a.passes * self._pass_seconds + row_seconds for a in kept])
        fewest = sum(attack.passes == 1 for attack in kept) + _BESIDES_FGSM
        del kept[max(int((least_rows * costs <= seconds).sum()), fewest) :]
        return [a for a in attacks if a in kept], [a for a in attacks if a not in kept]

    def run(
        self,
        stage: str,
        probe: Probe,
        attacks: Sequence[Attack],
        sources: AttackSources,
        seconds: float,
        *,
        share: float = 1,
        least_rows: int = 1,
        least_successes: int = 0,
        watch: Watch | None = None,
    ) -> tuple[list[AttackResult], float]:
        """Run each attack on its own random draw of `share` times its number of rows.

        An attack goes on past that and past its time, within reason, until it has
        `least_successes`. Also returns the share of those rows that there was time for.
        """
        wanted = {a: min(round(share * a.rows), len(sources)) for a in attacks}
        most = {a: max(wanted[a], _TRIES_FOR_A_SUCCESS * least_successes) for a in attacks}
        draws = {a: self._rng.permutation(len(sources))[: most[a]] for a in attacks}
        # A costly attack gets more time, though not as many rows.
        weights = {attack: attack.priority * attack.passes**0.5 for attack in attacks}
        deadline = time.perf_counter() + seconds
        done, total = 0, sum(wanted.values())
        self._progress(stage, done, total)
        results = {}
        with seeded(self._rng):
            # Those that need least go first, and leave their spare time to the others.
            for attack in sorted(attacks, key=lambda a: wanted[a] * a.passes / weights[a]):
                allowed = (deadline - time.perf_counter()) * weights[attack] / sum(weights.values())
                parts, tried, start = [], 0, time.perf_counter()
                affordable = int(allowed / (attack.passes * self._pass_seconds))
                step = min(max(affordable // 2, least_rows), wanted[attack] or 1, self._step)
                for before, after, classes in self._attacked(
                    attack.method, sources[draws[attack]], step
                ):
                    statistics = probe.read(after)
                    fooled = statistics.logits.argmax(axis=1) != classes
                    parts.append(statistics[fooled])
                    tried += len(after)
                    if watch:
                        watch(attack.name, before[fooled], after.x[fooled])
                    spent = (time.perf_counter() - start) * (tried + len(after)) / tried
                    self._progress(stage, done + min(tried, wanted[attack]), total)
                    finished = tried >= wanted[attack] or spent > allowed
                    if finished and sum(map(len, parts)) >= least_successes:
                        break
                results[attack] = AttackResult(
                    attack.name, attack.family, tried, LayerStatistics.join(parts)
                )
                done += wanted[attack]
                del weights[attack]
        self._progress(stage, total, total)
        return [results[a] for a in attacks], sum(r.tried for r in results.values()) / total

    def _attacked(
        self, method: Method, sources: AttackSources, step: int
    ) -> Iterator[tuple[Array, Batch, Array]]:
        """For each batch: the clean rows, the attacked ones, and the classes to leave."""
        start = 0
        for batch in self._data.batches(sources.rows, limit=step):
            classes = sources.classes[start : start + len(batch)]
            moved = self._model.attack(method, batch.x, classes, batch.others)
            start += len(batch)
            yield batch.x, batch.holding(moved), classes
