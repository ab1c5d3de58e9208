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
from ..common.gradients import Differentiable
from ..common.lab import Lab
from ..common.rows import Sample
from ..coverage.tally import Tally
from .adapt import adapt
from .deephunter import deephunter
from .deepxplore import deepxplore
from .dlfuzz import dlfuzz
from .fol_fuzz import fol_fuzz
from .harness import ACTIVE, Harness
from .options import TITLES

_PGD_STEPS = 10


def restarted_pgd(harness: Harness) -> None:
    while steps := min(_PGD_STEPS, max(harness.left - 1, 0) // 2):
        attack = pgd(budget=harness.epsilon, steps=steps)
        found = attack(harness.run_with_slope, harness.seeds, harness.classes).detach()
        harness.run(torch.where(found.isnan(), harness.seeds, found))


GENERATORS: dict[str, Callable[[Harness], None]] = {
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
    seeds: Sample,
    tally: Tally,
    lab: Lab,
    *,
    epsilon: float,
    passes: int,
) -> Campaign:
    """`seeds` are rows that the model gets right. Every test is added to `tally`."""
    own, step, stage = model.classifier, batch_rows(seeds.x), f"Testing with {TITLES[method]}"
    scaled = tally.neurons.scaled(own.read(seeds.x)[0])
    counts = torch.tensor((scaled > ACTIVE).sum(axis=0))
    units, facts, tests, spent = [np.zeros((0, *seeds.x.shape[1:]), np.float32)], [], 0, 0
    with seeded(lab.rng(method)), reporting_a_full_gpu(choose(own.runtime.device)):
        for start in range(0, len(seeds), step):
            lab.progress(stage, start, len(seeds))
            group = seeds[start : start + step]
            harness = Harness(model, group, tally, counts, epsilon=epsilon, passes=passes)
            _generate(method, harness)
            for (owner, _), fault in harness.faults.items():
                units.append(fault.unit.numpy()[None])
                facts.append((start + owner, fault.found_after))
            tests, spent = tests + harness.tests, spent + (passes - harness.left) * len(group)
    lab.progress(stage, len(seeds), len(seeds))
    x = seeds.domain.from_unit(np.concatenate(units))
    owners, found_after = np.array(facts, np.int64).reshape(-1, 2).T
    answers = own.logits(x).argmax(axis=1) if len(x) else owners
    firsts = np.unique(owners * own.model_spec.classes + answers, return_index=True)[1]
    kept = firsts[answers[firsts] != seeds.y[owners[firsts]]]
    return Campaign(x[kept], owners[kept], found_after[kept], tests, spent / len(seeds))


def _generate(method: str, harness: Harness) -> None:
    try:
        GENERATORS[method](harness)
    except RuntimeError as error:
        if method != "fol-fuzz" or "not implemented" not in str(error):
            raise
        raise CannotRunError(
            f"FOL-Fuzz needs second derivatives, which torch lacks for this model ({error})"
        ) from error
