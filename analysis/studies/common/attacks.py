"""Run the toolkit's attacks on a sample, and choose their epsilon."""

import numpy as np

from ....detector.errors import InputError
from ....detector.tensors import Array
from ....toolkit.attacks.base import Differentiable, Method, seeded
from ....toolkit.attacks.jsma import jsma
from ....toolkit.attacks.standard import carlini_wagner, deepfool, fgsm, pgd
from ....toolkit.attacks.suite import choose_epsilons
from ....toolkit.data.domain import STEPS, Domain
from .context import StudyContext
from .model import StudiedModel
from .rows import LabelledSample

TITLES = {"fgsm": "FGSM", "pgd": "PGD", "deepfool": "DeepFool", "jsma": "JSMA", "cw": "C&W"}
BOUNDED = ("fgsm", "pgd")
"""The attacks that stay within epsilon."""

_PGD_STEPS, _TRIAL_ROWS = 20, 64


def run_attack(
    name: str,
    model: Differentiable,
    sample: LabelledSample,
    epsilon: float,
    rng: np.random.Generator,
) -> Array:
    """The attacked rows, including those on which the attack failed."""
    methods = {
        "fgsm": fgsm(epsilon=epsilon),
        "pgd": pgd(epsilon=epsilon, steps=_PGD_STEPS),
        "deepfool": deepfool(),
        "jsma": jsma(),
        "cw": carlini_wagner(stepsize=min(1.25 * epsilon, 0.3)),
    }
    return _run(methods[name], model, sample, rng)


def is_right(classifier: StudiedModel, x: Array, y: Array) -> Array:
    """For each row, whether onnxruntime gives it the class `y`."""
    return classifier.predict(x) == y if len(x) else np.zeros(0, bool)


def choose_epsilon(
    classifier: StudiedModel, sample: LabelledSample, given: float | None, context: StudyContext
) -> float:
    """`given`, or else the smallest epsilon at which PGD fools the model half the time."""
    if given is not None:
        return whole_steps(given, sample.domain)
    few = sample[:_TRIAL_ROWS]

    def choose() -> dict[str, float]:
        context.progress("Choosing the radius", 0, 1)
        model, rng = classifier.differentiable(few.domain), context.rng("radius")

        def success(method: Method) -> float:
            return 1 - float(is_right(classifier, _run(method, model, few, rng), few.y).mean())

        epsilon = choose_epsilons(success, few.domain)[0]
        context.progress("Choosing the radius", 1, 1)
        return {"epsilon": epsilon}

    return float(context.cached("epsilon", [classifier, few], choose)["epsilon"])


def whole_steps(epsilon: float, domain: Domain) -> float:
    """Round epsilon to whole steps of 8-bit data, or rounding an attack could exceed it."""
    if not domain.eight_bit:
        return float(epsilon)
    if epsilon * STEPS < 0.5:
        raise InputError(
            f"epsilon {epsilon:g} is less than one step of this 8-bit data, so no attack could "
            "change it; give 1/255 or more"
        )
    return round(epsilon * STEPS) / STEPS


def _run(
    method: Method, model: Differentiable, sample: LabelledSample, rng: np.random.Generator
) -> Array:
    if not len(sample):
        return sample.x
    with seeded(rng):
        return model.attack(method, sample.x, sample.y)
