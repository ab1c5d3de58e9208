"""Run one generator over all seeds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from ....detector.errors import InputError
from ....detector.runtime.devices import choose
from ....detector.tensors import Array
from ....toolkit.attacks.base import batch_rows, seeded
from ....toolkit.attacks.standard import pgd
from ....toolkit.autodiff.device import reporting_a_full_gpu
from ..common.context import StudyContext
from ..common.gradients import Differentiable
from ..common.rows import LabelledSample
from ..coverage.tracker import CoverageTracker
from .adapt import adapt
from .deephunter import deephunter
from .deepxplore import deepxplore
from .dlfuzz import dlfuzz
from .fol_fuzz import fol_fuzz
from .options import TITLES
from .target import ACTIVE, FuzzTarget

_PGD_STEPS = 10


def restarted_pgd(target: FuzzTarget) -> None:
    while steps := min(_PGD_STEPS, max(target.left - 1, 0) // 2):
        attack = pgd(budget=target.epsilon, steps=steps)
        found = attack(target.run_with_slope, target.seeds, target.classes).detach()
        target.run(torch.where(found.isnan(), target.seeds, found))


GENERATORS: dict[str, Callable[[FuzzTarget], None]] = {
    "pgd": restarted_pgd,
    "deepxplore": deepxplore,
    "deephunter": deephunter,
    "dlfuzz": dlfuzz,
    "adapt": adapt,
    "fol-fuzz": fol_fuzz,
}


class CannotRunError(InputError):
    """This generator does not work on this model."""


@dataclass(frozen=True)
class Campaign:
    x: Array
    """One test for each fault, which onnxruntime has confirmed."""
    owners: Array
    """Their seeds, as places in the sample."""
    found_after: Array
    tests: int
    passes: float


def run_campaign(
    method: str,
    model: Differentiable,
    seeds: LabelledSample,
    tracker: CoverageTracker,
    context: StudyContext,
    *,
    epsilon: float,
    passes: int,
) -> Campaign:
    """`seeds` are rows that the model gets right. Every test is added to `tracker`."""
    own, step, stage = model.classifier, batch_rows(seeds.x), f"Testing with {TITLES[method]}"
    scaled = tracker.neurons.scaled(own.read(seeds.x)[0])
    counts = torch.tensor((scaled > ACTIVE).sum(axis=0))
    units, facts, tests, spent = [np.zeros((0, *seeds.x.shape[1:]), np.float32)], [], 0, 0
    with seeded(context.rng(method)), reporting_a_full_gpu(choose(own.runtime.device)):
        for start in range(0, len(seeds), step):
            context.progress(stage, start, len(seeds))
            group = seeds[start : start + step]
            target = FuzzTarget(model, group, tracker, counts, epsilon=epsilon, passes=passes)
            _generate(method, target)
            for (owner, _), fault in target.faults.items():
                units.append(fault.unit.numpy()[None])
                facts.append((start + owner, fault.found_after))
            tests, spent = tests + target.tests, spent + (passes - target.left) * len(group)
    context.progress(stage, len(seeds), len(seeds))
    x = seeds.domain.from_unit(np.concatenate(units))
    owners, found_after = np.array(facts, np.int64).reshape(-1, 2).T
    answers = own.logits(x).argmax(axis=1) if len(x) else owners
    firsts = np.unique(owners * own.model_spec.classes + answers, return_index=True)[1]
    kept = firsts[answers[firsts] != seeds.y[owners[firsts]]]
    return Campaign(x[kept], owners[kept], found_after[kept], tests, spent / len(seeds))


def _generate(method: str, target: FuzzTarget) -> None:
    try:
        GENERATORS[method](target)
    except RuntimeError as error:
        if method != "fol-fuzz" or "not implemented" not in str(error):
            raise
        raise CannotRunError(
            f"FOL-Fuzz needs second derivatives, which torch lacks for this model ({error})"
        ) from error
