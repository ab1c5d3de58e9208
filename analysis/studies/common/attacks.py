"""Run the project's attacks on a sample. onnxruntime says which of them succeeded."""

import numpy as np

from ....detector.errors import InputError
from ....detector.tensors import Array
from ....toolkit.attacks.base import Method, seeded
from ....toolkit.attacks.jsma import jsma
from ....toolkit.attacks.standard import carlini_wagner, deepfool, fgsm, pgd
from ....toolkit.attacks.suite import choose_budgets
from ....toolkit.data.domain import STEPS, Domain
from .classifier import Classifier
from .context import StudyContext
from .gradients import Differentiable
from .rows import LabelledSample

TITLES = {"fgsm": "FGSM", "pgd": "PGD", "deepfool": "DeepFool", "jsma": "JSMA", "cw": "C&W"}
BOUNDED = ("fgsm", "pgd")
"""The attacks that stay within the radius."""

_PGD_STEPS, _TRIAL_ROWS = 20, 64


def method_of(name: str, epsilon: float) -> Method:
    return {
        "fgsm": fgsm(budget=epsilon),
        "pgd": pgd(budget=epsilon, steps=_PGD_STEPS),
        "deepfool": deepfool(),
        "jsma": jsma(),
        "cw": carlini_wagner(stepsize=min(1.25 * epsilon, 0.3)),
    }[name]


def attacked(
    model: Differentiable, method: Method, sample: LabelledSample, rng: np.random.Generator
) -> Array:
    if not len(sample):
        return sample.x
    with seeded(rng):
        return np.concatenate(list(model.victim.attack(method, sample.x, sample.y)))


def is_right(classifier: Classifier, x: Array, y: Array) -> Array:
    return classifier.logits(x).argmax(axis=1) == y if len(x) else np.zeros(0, bool)


def radius_for(
    classifier: Classifier, sample: LabelledSample, given: float | None, context: StudyContext
) -> float:
    """`given`, or else the smallest radius at which PGD fools the model half the time."""
    domain, few = sample.domain, sample[:_TRIAL_ROWS]

    def choose() -> dict[str, float]:
        context.progress("Choosing the radius", 0, 1)
        model, rng = Differentiable(classifier, domain), context.rng("radius")

        def success(method: Method) -> float:
            return 1 - float(is_right(classifier, attacked(model, method, few, rng), few.y).mean())

        radius = choose_budgets(success, domain)[0]
        context.progress("Choosing the radius", 1, 1)
        return {"radius": radius}

    if given is None:
        return float(
            context.cache.step("radius", [classifier, few, context.seed], choose)["radius"]
        )
    return whole_steps(given, domain)


def whole_steps(radius: float, domain: Domain) -> float:
    """Rounding to 8 bits would carry an attack beyond a radius that lies between two steps."""
    if not domain.eight_bit:
        return float(radius)
    if radius * STEPS < 0.5:
        raise InputError(
            f"epsilon {radius:g} is less than one step of this 8-bit data, so no attack could "
            "change it; give 1/255 or more"
        )
    return round(radius * STEPS) / STEPS
