"""Find the range of values that epsilon is a share of, and refuse data on the wrong scale."""

from dataclasses import replace

import numpy as np

from ....detector.preprocessing.levels import to_levels
from ....detector.tensors import Array
from ....toolkit.data.dataset import Dataset
from ....toolkit.data.domain import STEPS, Domain
from ....toolkit.data.labels import Labels
from ....toolkit.data.preprocessing_search import LogitsOf
from ....toolkit.progress import silent
from ....training.fitting import mistakes
from ....training.fitting.survey import draw_distinct_rows

_SURVEYED_ROWS, _TRIAL_ROWS = 128, 32


def domain_of(x: Array, data: Dataset) -> Domain:
    """For pixels, the range from black to white. For other rows, the range that `x` spans."""
    domain, preprocessing = Domain.of(x, data.modality), data.preprocessing
    shared_levels = max(len(preprocessing.mean), len(preprocessing.std)) <= 1
    if data.is_pixels and (domain.modality.channel_axis or shared_levels):
        ends = np.stack([np.full(x.shape[1:], level) for level in (0, STEPS)])
        ends = to_levels(preprocessing, ends, STEPS, x.dtype.name, domain.modality.channel_axis)
        return Domain.of([ends, x])
    return _on_its_grid(domain, x)


def joint_domain(first: Array, second: Array, own: Domain, other: Domain) -> Domain:
    """One range for two samples, so that epsilon means the same in both."""
    if all(np.array_equal(getattr(own, end), getattr(other, end)) for end in ("low", "span")):
        return replace(own, eight_bit=own.eight_bit and other.eight_bit)
    joint = Domain.of([first, second], type(own.modality))
    return _on_its_grid(_on_its_grid(joint, first), second)


def describe_epsilon(epsilon: float, domain: Domain) -> str:
    low, span = domain.low.ravel(), domain.span.ravel()
    if len(span) > 4 and np.ptp(span):
        return f"{domain.describe(epsilon)} of each column's range"
    return f"{domain.describe(epsilon)} of the range {low.min():.3g} to {(low + span).max():.3g}"


def check_scale(data: Dataset, labels: Labels, logits_of: LogitsOf) -> None:
    """Refuse rows that are on another scale than the model's, as `fit` does."""
    found = draw_distinct_rows(
        data, _SURVEYED_ROWS, np.random.default_rng(0).permutation(len(data)), silent
    )
    few = found.rows[:_TRIAL_ROWS]
    mistakes.refuse_wrong_scale(data, found, few, labels, logits_of)


def _on_its_grid(domain: Domain, x: Array) -> Domain:
    """Keep `eight_bit` only if the values lie on 8-bit steps. A few rows of floats do not."""
    if not domain.eight_bit:
        return domain
    steps = domain.to_unit(x[:_SURVEYED_ROWS]) * STEPS
    return replace(domain, eight_bit=bool(np.abs(steps - steps.round()).max() < 0.1))
