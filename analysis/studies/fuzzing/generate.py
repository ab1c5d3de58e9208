"""Run one test generator over all seeds, and keep the faults that onnxruntime confirms."""

from collections.abc import Callable

import numpy as np
import torch

from ....detector.runtime.devices import choose
from ....toolkit.attacks.base import batch_rows, seeded
from ....toolkit.attacks.standard import pgd
from ....toolkit.autodiff.device import reporting_a_full_gpu
from ..common.cache import Step
from ..common.context import StudyContext
from ..common.model import StudiedModel
from ..common.result import Measures
from ..common.rows import LabelledSample
from ..coverage.profile import TrainingProfile
from ..coverage.tracker import CoverageTracker
from ..options import FUZZERS, CoverageOptions
from .adapt import Adapt
from .deephunter import deephunter
from .deepxplore import deepxplore
from .dlfuzz import DLFuzz
from .fol_fuzz import FolFuzz
from .target import ACTIVE, FuzzTarget

_PGD_STEPS = 10


def restarted_pgd(target: FuzzTarget) -> None:
    """The baseline: PGD from new random starts, until the passes are spent."""
    while steps := min(_PGD_STEPS, max(target.passes_left - 1, 0) // 2):
        attack = pgd(epsilon=target.epsilon, steps=steps)
        found = attack(target.logits_for_attack, target.seeds, target.classes).detach()
        target.run(torch.where(found.isnan(), target.seeds, found))


GENERATORS: dict[str, Callable[[FuzzTarget], None]] = {
    "pgd": restarted_pgd,
    "deepxplore": deepxplore,
    "deephunter": deephunter,
    "dlfuzz": lambda target: DLFuzz(target).run(),
    "adapt": lambda target: Adapt(target).run(),
    "fol-fuzz": lambda target: FolFuzz(target).run(),
}


def generate_faults(
    method: str,
    classifier: StudiedModel,
    profile: TrainingProfile,
    seeds: LabelledSample,
    epsilon: float,
    passes: int,
    context: StudyContext,
) -> Step:
    """Fuzz from `seeds`, which are rows that the model gets right.

    The result has a test for each fault as `x`, its seed's index in `owners`, and the passes that
    it took in `found after`. It also has the `measures` and the `coverage` of the whole run.
    """
    model, step = classifier.differentiable(seeds.domain, neurons=True), batch_rows(seeds.x)
    tracker, stage = seed_coverage(classifier, profile, seeds), f"Testing with {FUZZERS[method]}"
    scaled = tracker.neurons.scaled(classifier.neurons(seeds.x)[0])
    activations = torch.tensor((scaled > ACTIVE).sum(axis=0))
    units, facts, spent = [np.zeros((0, *seeds.x.shape[1:]), np.float32)], [], 0
    with seeded(context.rng(method)), reporting_a_full_gpu(choose(classifier.runtime.device)):
        for start in range(0, len(seeds), step):
            context.progress(stage, start, len(seeds))
            batch = seeds[start : start + step]
            target = FuzzTarget(
                classifier, model, batch, tracker, activations, epsilon=epsilon, passes=passes
            )
            GENERATORS[method](target)
            for (owner, _), fault in target.faults.items():
                units.append(fault.unit.numpy()[None])
                facts.append((start + owner, fault.found_after))
            spent += (passes - target.passes_left) * len(batch)
    context.progress(stage, len(seeds), len(seeds))

    # onnxruntime and torch may disagree, so the faults are told apart by its answers.
    x = seeds.domain.from_unit(np.concatenate(units))
    owners, found_after = np.array(facts, np.int64).reshape(-1, 2).T
    answers = classifier.predict(x) if len(x) else owners
    firsts = np.unique(owners * classifier.model_spec.classes + answers, return_index=True)[1]
    kept = firsts[answers[firsts] != seeds.y[owners[firsts]]]
    x, owners, found_after = x[kept], owners[kept], found_after[kept]

    measures: Measures = {"faults": len(x), "seeds broken": len(np.unique(owners)) / len(seeds)}
    changes = seeds.domain.to_unit(x) - seeds.domain.to_unit(seeds.x[owners])
    for name, norm in (("L2", 2), ("Linf", np.inf)):
        sizes = np.linalg.norm(changes.reshape(-1, seeds.x[0].size), norm, axis=1)
        measures[f"distance {name}"] = float(np.median(sizes)) if len(x) else None
    measures |= {"tests": tracker.rows - len(seeds), "passes": spent / len(seeds)}
    faults = {"x": x, "owners": owners, "found after": found_after}
    return {**faults, "measures": measures, "coverage": tracker.coverage()}


def seed_coverage(
    classifier: StudiedModel, profile: TrainingProfile, seeds: LabelledSample
) -> CoverageTracker:
    tracker = CoverageTracker(profile, CoverageOptions())
    tracker.add(classifier.neurons(seeds.x)[0], seeds.y)
    return tracker
