"""NCCR as its paper uses it to rank models: the L2 norm of all neurons' change under noise."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from ....detector.batch import Batch
from ....detector.graph.noisy_copies import Perturbation
from ....detector.probe.build import build_probe
from ....detector.probe.run import Probe
from ....detector.tensors import Array
from ....toolkit.data.domain import Domain
from ..common.context import StudyContext
from ..common.model import StudiedModel

DRAWS = 10


def draw_noise(
    shape: tuple[int, ...], domain: Domain, epsilon: float, rng: np.random.Generator
) -> Array:
    """Gaussian noise with a standard deviation of half of epsilon, clipped to epsilon."""
    unit = np.clip(rng.normal(0, epsilon / 2, (DRAWS, *shape)), -epsilon, epsilon)
    noise: Array = unit * domain.span
    return noise if np.dtype(domain.dtype).kind == "f" else noise.round()


def change_rates(classifier: StudiedModel, x: Array, noise: Array) -> tuple[Array, Array]:
    """Each row's NCCR, as the root mean square over the draws, and its relative NCCR."""
    model_spec, runtime = classifier.model_spec, classifier.runtime
    plan = build_probe(classifier.model, model_spec, Perturbation(noise), Batch(x[:2]), runtime)
    statistics = Probe(plan, runtime).read(Batch(x))
    starts = [0, *accumulate(classifier.widths)][:-1]
    change, activity = (
        np.add.reduceat(np.square(values, dtype=np.float64), starts, axis=1)
        for values in (statistics.change, statistics.activation)
    )
    positions = [tap.before * tap.after for tap in model_spec.taps]
    # A layer may be all zeros on one row. Its mean activity over the rows then sets a floor.
    floor = np.maximum(1e-4 * activity.mean(axis=0), np.finfo(np.float32).tiny)
    return np.sqrt(change @ positions), np.sqrt(change / np.maximum(activity, floor)).mean(axis=1)


def warn_if_sizes_differ(sizes: Sequence[int], context: StudyContext) -> None:
    if len(set(sizes)) > 1:
        context.warn(
            "The models differ in size. NCCR grows with the number of neurons, so it ranks only "
            "models of one architecture; relative NCCR depends less on that."
        )
