"""Run attacks on a bench's rows within a time limit. This is the part that needs torch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from ...detector.detector import Detector, bundle_of, probe_of
from ...detector.preprocessing.preprocessing import Preprocessing
from ...detector.runtime.session import RuntimeOptions
from ...detector.tensors import Array
from ...toolkit.attacks.adaptive import Typical, adaptive
from ...toolkit.attacks.base import Attack, Victim
from ...toolkit.attacks.battery import battery
from ...toolkit.autodiff.device import on_best_device
from ...toolkit.autodiff.guard import Guard
from ...training.fitting.adversary import Adversary
from ...training.fitting.fit import Fit
from ...training.fitting.options import FitOptions
from ...training.fitting.samples import Watch
from .bench import Bench
from .outcomes import Evasion, Gallery, Outcome
from .verdicts import Verdicts

ADAPTIVE_ROWS, ADAPTIVE_STEPS = 64, 100
LOOSEST_RATE = 0.05

_LEAST_ROWS = 8
_TYPICAL_ROWS = 200
# On the common scale. The interpreter's arithmetic is not quite the runtime's.
_SAFETY = 0.5


def run_attacks(
    bench: Bench,
    victim: Victim,
    attacks: Sequence[Attack],
    seconds: float,
    stage: str,
    watch: Watch | None = None,
) -> tuple[list[Outcome], list[str]]:
    """Also names the attacks that there was no time for."""
    adversary = Adversary(victim, bench.reader, bench.rng, bench.sources)
    kept, left_out = adversary.affordable(
        attacks, seconds, bench.budget.row_seconds, least_rows=_LEAST_ROWS
    )
    galleries: dict[str, Gallery] = defaultdict(lambda: Gallery(bench.domain))

    def keep(name: str, before: Array, after: Array) -> None:
        galleries[name].add(after, before)
        if watch:
            watch(name, before, after)

    results, _ = adversary.run(
        stage, kept, bench.sources, seconds, least_rows=_LEAST_ROWS, watch=keep
    )
    outcomes = [
        Outcome(
            r.name, r.family, r.tried, Verdicts.of(r.successes, bench.bundle), galleries[r.name]
        )
        for r in results
    ]
    return outcomes, [attack.name for attack in left_out]


def plain_attacks(bench: Bench, budgets: Sequence[float]) -> list[Attack]:
    return battery(budgets, bench.domain, values=bench.sample.x[0].size)


def run_adaptive(
    bench: Bench,
    held: Detector,
    budgets: Sequence[float],
    seconds: float,
    *,
    rows: int = ADAPTIVE_ROWS,
) -> tuple[list[Evasion], list[str]]:
    """`held` is the attacker's bundle: the real one, or one of their own.

    With their own, they draw new noise at each step, since they know that the real one's differs.
    Raises `NoGradientsError` if the interpreter cannot follow the bundle.
    """
    bundle, leaked = bundle_of(held), held is bench.detector
    count = min(_TYPICAL_ROWS, max(int(0.02 * seconds / bench.budget.row_seconds), 8))
    statistics = replace(bench.reader, probe=probe_of(held)).changed(
        "Studying the detector", bench.rows[:count], lambda x: x
    )
    runner_up, top = np.sort(statistics.logits, axis=1)[:, -2:].T
    typical = Typical(
        torch.tensor(np.median(bundle.scorer.head_scores(statistics), axis=1), dtype=torch.float32),
        max(float(np.median(top - runner_up)), 1e-6),
    )
    victim = _as_victim(held, bench, fresh_noise=not leaked)
    passing = None
    if leaked:
        loosest = replace(bundle.calibration, fpr=max(LOOSEST_RATE, held.fpr))
        groups = (loosest.scores, *loosest.by_class.values())
        passing = min(float(scores[-loosest.rank - 1]) for scores in groups) - _SAFETY

    attacker = "bundle" if leaked else "model"
    # Largest first, since the last are left out if time is short.
    named = {f"Adaptive {bench.domain.describe(b)} with the {attacker}": b for b in budgets[::-1]}
    attacks = [
        Attack(
            name,
            "Adaptive",
            adaptive(budget=budget, typical=typical, steps=ADAPTIVE_STEPS, passing=passing),
            rows,
            ADAPTIVE_STEPS,
        )
        for name, budget in named.items()
    ]
    stage = f"Attacking with the {attacker}" if leaked else "Attacking with another bundle"
    outcomes, left_out = run_attacks(bench, victim, attacks, seconds, stage)
    return [Evasion(attacker, named[outcome.name], outcome) for outcome in outcomes[::-1]], left_out


def _as_victim(held: Detector, bench: Bench, *, fresh_noise: bool) -> Victim:
    bundle, probe = bundle_of(held), probe_of(held)

    def build(device: torch.device) -> Guard:
        guard = Guard(bundle, fresh_noise=fresh_noise, device=device)
        guard.verify(bench.sample, np.array(bundle.scorer.head_scores(probe.read(bench.sample))))
        return guard

    return Victim(on_best_device(build, probe.target), bench.domain, probe.target)


def fit_own_bundle(bench: Bench, minutes: float, runtime: RuntimeOptions) -> Detector:
    """As an attacker would who has the model, nccr and data of the same kind."""
    recipe = bench.bundle.recipe.get("settings", {})
    settings = FitOptions(
        **recipe | {"budget": min(minutes, recipe.get("budget", minutes))},
        fpr=LOOSEST_RATE,
        seed=int(bench.rng.integers(2**63)),
        output=bench.bundle.probe.model_spec.class_output,
        preprocessing=Preprocessing.from_json(bench.bundle.preprocessing),
        classes=bench.class_names,
        selection=bench.selection,
    )

    def progress(stage: str, done: int, total: int) -> None:
        bench.reader.progress(f"Attacker's fit: {stage[0].lower()}{stage[1:]}", done, total)

    return Fit(bench.model, bench.given, settings, runtime, progress).run()
