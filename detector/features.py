"""From the probe's statistics to what the heads read. Changing this changes stored verdicts."""

from dataclasses import dataclass, field

import numpy as np

from .graph.symbols import Symbol, concat
from .probe.statistics import LayerStatistics
from .tensors import Array

_TOP_CLASSES = 5
_MARGIN_FLOOR, _DIVERGENCE_FLOOR = 1e-6, 0.01
_SOFT_FLOOR = 0.02
"""As a share of `lead_scale`. To an MLP all smaller margins look alike."""


@dataclass(frozen=True)
class Features:
    """What a head may read of some rows."""

    statistics: LayerStatistics[Symbol]
    winner: Symbol
    """int64, [rows]: the class with the highest logit."""
    log_margin: Symbol
    """[rows, 1]: the logarithm of its lead over the runner-up."""
    vector: Symbol
    """[rows, width]: a few numbers for each channel, and then some about the logits."""


@dataclass(frozen=True)
class FeatureMap:
    """The typical sizes that the statistics are divided by."""

    activation_scale: Array
    """[channels]."""
    change_floor: Array
    """For each of the first channels, as far as the perturbed copies reach."""
    shift_scale: Array
    """Of the difference between the noisy and the clean activations, as far again."""
    lead_scale: Array
    """One number, for the winning logit's lead."""
    reads_opinion: Array = field(default_factory=lambda: np.array(False))
    """One boolean: whether the vector ends with some numbers about a second opinion."""

    @property
    def neurons(self) -> int:
        """How many of the vector's first columns describe channels."""
        return len(self.activation_scale) + 2 * len(self.change_floor)

    def noisy_lead_column(self, classes: int) -> int:
        """Where the vector has the winning class's lead under the perturbation."""
        return self.neurons + 2 * min(_TOP_CLASSES, classes) + 1

    def apply(self, seen: LayerStatistics[Symbol], classes: int) -> Features:
        order, top, margin = _rank(seen.logits, classes)
        backwards, count = np.arange(classes)[::-1], min(_TOP_CLASSES, classes)
        first = order.slice(0, 1)
        chosen = order.reshape(-1, count, 1).apply("Equal", backwards).cast()
        without_first = first.apply("Equal", backwards).cast() * -1e38

        def answer(logits: Symbol) -> tuple[Symbol, Symbol]:
            """Other logits of the model's top classes, and the winner's lead among all of them."""
            of_top = (chosen @ logits.reshape(-1, classes, 1)).reshape(-1, count)
            return of_top, of_top.slice(0, 1) - (logits + without_first).max()

        noisy_top, lead = answer(seen.noisy_logits)
        channels, reached = len(self.activation_scale), len(self.shift_scale)
        shift = seen.noisy_activation - seen.activation
        leads, second = [lead], []
        if self.reads_opinion:
            opinion_top, opinion_lead = answer(seen.opinion)
            leads.append(opinion_lead)
            apart = (divergence(seen.logits, seen.opinion) + _DIVERGENCE_FLOOR).log()
            second = [opinion_top - top, opinion_lead - margin, apart]
        # One asinh serves all that needs it, since on a small model nodes cost more than numbers.
        signed = concat(
            seen.activation, shift.slice(0, reached) if reached < channels else shift, *leads
        )
        scales = [self.activation_scale, self.shift_scale, *[self.lead_scale] * len(leads)]
        soft = (signed / np.hstack(scales)).asinh()
        vector = concat(
            soft.slice(0, channels),
            (seen.change + self.change_floor).log(),
            soft.slice(channels, -len(leads)),
            *(top, noisy_top - top, lead - margin, soft.slice(-len(leads))),
            (margin + _SOFT_FLOOR * self.lead_scale).log(),
            *second,
        )
        winner = first.reshape(-1).lookup(backwards)
        return Features(seen, winner, (margin + _MARGIN_FLOOR).log(), vector)


def screen_features(seen: LayerStatistics[Symbol], classes: int, lead_scale: float) -> Features:
    """Features of the clean pass alone. The vector has the roughness and the top logits."""
    _, top, margin = _rank(seen.logits, classes)
    vector = concat(seen.roughness, top, (margin + _SOFT_FLOOR * lead_scale).log())
    return Features(seen, seen.logits.argmax(), (margin + _MARGIN_FLOOR).log(), vector)


def divergence(logits: Symbol, others: Symbol) -> Symbol:
    """[rows, 1]: the symmetric KL divergence between two answers.

    It is large only if both are sure and they differ. The logarithms of the softmaxes' denominators
    cancel, so it needs only the logits.
    """
    shares, other_shares = (each.apply("Softmax", axis=1) for each in (logits, others))
    return ((shares - other_shares) * (logits - others)).sum().relu()


def _rank(logits: Symbol, classes: int) -> tuple[Symbol, Symbol, Symbol]:
    """The top classes, numbered from the last, with their logits and the first one's margin.

    Numbering them so puts the last first among classes that tie, as a quantised model's often do.
    """
    count = min(_TOP_CLASSES, classes)
    top, order = logits.apply("Gather", np.arange(classes)[::-1], axis=1).top(count)
    return order, top, top @ np.array([[1.0], [-1], *[[0]] * (count - 2)])
