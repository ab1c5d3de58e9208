"""Run an evaluation's attacks within a time limit. This is the part that needs torch."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from ...detector.detector import Detector, bundle_of, probe_of
from ...detector.preprocessing.options import Preprocessing
from ...detector.runtime.options import RuntimeOptions
from ...detector.tensors import Array
from ...toolkit.attacks.adaptive import TypicalScores, adaptive
from ...toolkit.attacks.base import Attack, Differentiable, Network
from ...toolkit.attacks.suite import held_out_suite, smooth_suite, standard_suite
from ...toolkit.attacks.table_suite import (
    aimed_at,
    edit_suite,
    held_out_table_suite,
    stopping_attack,
)
from ...toolkit.autodiff.views import differentiate_detector
from ...toolkit.encoders import dinov2
from ...toolkit.options import NO_ENCODER
from ...toolkit.statistics import margins
from ...training.fitting.attack_results import Watch
from ...training.fitting.attack_runner import AttackRunner
from ...training.fitting.fit import Fit
from ...training.fitting.options import FitOptions
from .evaluation_set import EvaluationSet
from .outcomes import AttackGallery, AttackOutcome, Evasion
from .verdicts import Verdicts

ADAPTIVE_ROWS, ADAPTIVE_STEPS = 64, 100
LOOSEST_RATE = 0.05

_LEAST_ROWS = 8
_TYPICAL_ROWS, _HONEST_ROWS = 200, 1000
# The attacker aims this far under the threshold, since the interpreter's arithmetic is not quite
# the runtime's.
_SAFETY = 0.5
_MANNERS = {
    "bundle": "with the bundle",
    "target": "with the bundle, to a given class",
    "model": "with the model",
}


def runner_for(eval_set: EvaluationSet, model: Differentiable) -> AttackRunner:
    return AttackRunner(
        model, eval_set.data, eval_set.sources, eval_set.rng, eval_set.reader.progress
    )


def run_attacks(
    eval_set: EvaluationSet,
    model: Differentiable,
    attacks: Sequence[Attack],
    seconds: float,
    stage: str,
    watch: Watch | None = None,
) -> tuple[list[AttackOutcome], list[str]]:
    """Also names the attacks that there was no time for."""
    adversary = runner_for(eval_set, model)
    kept, left_out = adversary.affordable(
        attacks, seconds, eval_set.budget.row_seconds, least_rows=_LEAST_ROWS
    )
    galleries: dict[str, AttackGallery] = defaultdict(lambda: AttackGallery(eval_set.domain))

    def keep(name: str, before: Array, after: Array) -> None:
        galleries[name].add(after, before)
        if watch:
            watch(name, before, after)

    results, _ = adversary.run(
        stage,
        eval_set.reader.probe,
        kept,
        eval_set.sources,
        seconds,
        least_rows=_LEAST_ROWS,
        watch=keep,
    )
    outcomes = [
        AttackOutcome(
            r.name, r.family, r.tried, Verdicts.of(r.successes, eval_set.bundle), galleries[r.name]
        )
        for r in results
    ]
    return outcomes, [attack.name for attack in left_out]


def plain_attacks(
    eval_set: EvaluationSet, epsilons: Sequence[float], surrogate: Network | None
) -> list[Attack]:
    """All the attacks that ignore the detector. The held-out families come first."""
    domain, values = eval_set.domain, eval_set.classifier.sample.x[0].size
    attacks = [
        *held_out_suite(epsilons[-1], domain, surrogate),
        *smooth_suite(epsilons[-1], domain),
        *standard_suite(epsilons, domain, values=values),
    ]
    if (common := eval_set.common_class) is None:
        return attacks
    honest = eval_set.rows[eval_set.clean.prediction == common][:_HONEST_ROWS]
    donors = domain.to_unit(eval_set.data.sample(honest if len(honest) else eval_set.rows[:1]).x)
    own = [*held_out_table_suite(donors), *edit_suite(), stopping_attack(epsilons[-1], domain)]
    return aimed_at(common, [*own, *attacks])


def run_adaptive(
    eval_set: EvaluationSet,
    held: Detector,
    epsilons: Sequence[float],
    seconds: float,
    *,
    rows: int = ADAPTIVE_ROWS,
    targeted: bool = False,
) -> tuple[list[Evasion], list[str]]:
    """`held` is the attacker's bundle: the real one, or one of their own.

    With their own, they draw new noise at each step, since they know that the real one's differs.
    A `targeted` attacker holds the real one, and must reach a given class.
    Raises `NoGradientsError` if the interpreter cannot follow the bundle.
    """
    bundle, leaked = bundle_of(held), held is eval_set.detector
    count = min(_TYPICAL_ROWS, max(int(0.02 * seconds / eval_set.budget.row_seconds), 8))
    statistics = replace(eval_set.reader, probe=probe_of(held)).changed(
        "Studying the detector", eval_set.rows[:count], lambda x: x
    )
    margin = max(float(np.median(margins(statistics.logits))), 1e-6)
    scores = bundle.scorer.head_scores(statistics.symbols()).numpy()
    typical = TypicalScores(torch.tensor(np.median(scores, axis=0)), margin)
    seen = probe_of(held).read(eval_set.classifier.sample)
    model = differentiate_detector(
        bundle, eval_set.classifier, seen, eval_set.domain, fresh_noise=not leaked
    )
    # A row evades a fast bundle if it passes either the screen or the heads behind it.
    count = len(bundle.scorer.heads)
    aims = (slice(count, None), slice(count)) if bundle.scorer.screen and leaked else ()
    passing = None
    if leaked:
        loosest = replace(bundle.calibration, fpr=max(LOOSEST_RATE, held.fpr))
        groups = (loosest.scores, *loosest.by_class.values())
        passing = min(float(scores[-loosest.rank - 1]) for scores in groups) - _SAFETY

        if screen := bundle.scorer.screen:
            passing = min(passing, screen.limit - _SAFETY)
    attacker = "target" if targeted else "bundle" if leaked else "model"
    manner = _MANNERS[attacker]
    # Largest first, since the last are left out if time is short.
    named = {f"Adaptive {eval_set.domain.describe(b)} {manner}": b for b in epsilons[::-1]}
    method = partial(
        adaptive,
        typical=typical,
        steps=ADAPTIVE_STEPS,
        passing=passing,
        aims=aims,
        targeted=targeted,
    )
    attacks = [
        Attack(name, "Adaptive", method(epsilon=epsilon), rows, ADAPTIVE_STEPS)
        for name, epsilon in named.items()
    ]
    stage = f"Attacking {manner}" if leaked else "Attacking with another bundle"
    outcomes, left_out = run_attacks(eval_set, model, attacks, seconds, stage)
    return [Evasion(attacker, named[outcome.name], outcome) for outcome in outcomes[::-1]], left_out


def fit_own_bundle(eval_set: EvaluationSet, minutes: float, runtime: RuntimeOptions) -> Detector:
    """As an attacker would who has the model, nccr and data of the same kind."""
    recipe = eval_set.bundle.recipe["settings"]
    encoder = recipe.get("encoder")
    if encoder not in (NO_ENCODER, dinov2.NAME) and not Path(encoder or "").is_file():
        encoder = None
    options = FitOptions(
        **recipe | {"budget": min(minutes, recipe["budget"]), "encoder": encoder},
        fpr=LOOSEST_RATE,
        seed=int(eval_set.rng.integers(2**63)),
        output=eval_set.bundle.probe.model_spec.class_output,
        preprocessing=Preprocessing.from_json(eval_set.bundle.preprocessing),
        classes=eval_set.class_names,
        selection=eval_set.selection,
    )

    def progress(stage: str, done: int, total: int) -> None:
        eval_set.reader.progress(f"Attacker's fit: {stage[0].lower()}{stage[1:]}", done, total)

    return Fit(eval_set.classifier.model, eval_set.given, options, runtime, progress).run()
