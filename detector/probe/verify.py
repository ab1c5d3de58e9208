"""Check a rewritten graph against the untouched model."""

from collections.abc import Sequence

import numpy as np

from ..batch import Batch
from ..tensors import Array
from .run import Outputs, Probe

# As shares of a tensor's largest value. Kernels sum in different orders, which moves
# float32 results by about a tenth of this.
_ROUNDING = 1e-5
_HALF_ROUNDING = 4e-3
_READING_ROUNDING = 1e-3


def find_mismatch(
    probe: Probe, samples: Sequence[Batch], expected: Sequence[Outputs]
) -> str | None:
    """Say what is wrong, or return None if the probe answers as the model does in any batch."""
    problems = (_mismatch(probe, *pair) for pair in zip(samples, expected, strict=True))
    return next(filter(None, problems), None)


def find_screen_mismatch(probe: Probe, sample: Batch) -> str | None:
    """The same for its screen, which is held to the probe that has been verified."""
    (outputs, glance), (expected, statistics) = probe.glance(sample), probe.run(sample)
    for name, wanted in expected.items():
        if not agree(outputs[name], wanted, _rounding_of(wanted)):
            return f"output '{name}' differs from the untouched model's"
    for field in ("activation", "logits", "roughness"):
        got = getattr(glance, field)
        if not agree(got, getattr(statistics, field)[:, -got.shape[1] :], _HALF_ROUNDING):
            return f"its {field} differs from the probe's"
    return None


def _rounding_of(output: Array) -> float:
    return _HALF_ROUNDING if output.dtype == np.float16 else _ROUNDING


def _mismatch(probe: Probe, sample: Batch, expected: Outputs) -> str | None:
    outputs, together = probe.run(sample)
    alone = [probe.run(sample[row : row + 1]) for row in range(len(sample))]
    for name, wanted in expected.items():
        if wanted.dtype.kind == "f" and np.isnan(wanted).any():
            return f"the untouched model's output '{name}' is NaN on these rows"
        tolerance = _rounding_of(wanted)
        singles = np.concatenate([answer[name] for answer, _ in alone])
        if not (agree(outputs[name], wanted, tolerance) and agree(singles, wanted, tolerance)):
            return f"output '{name}' differs from the untouched model's"
    for field in ("activation", "change", "logits"):
        batch = getattr(together, field)
        if not np.isfinite(batch).all():
            return "its neurons are NaN or infinite once noise is added to the input"
        singles = np.concatenate([getattr(statistics, field) for _, statistics in alone])
        if len(batch) != len(sample) or not agree(batch, singles, _READING_ROUNDING):
            return "the same row gives different readings from one call to the next"
    return None


def agree(got: Array, wanted: Array, tolerance: float) -> bool:
    """Whether two tensors are equal to within `tolerance` of the largest finite value."""
    if got.shape != wanted.shape:
        return False
    if wanted.dtype.kind != "f":
        return bool(np.array_equal(got, wanted))
    scale = float(np.abs(wanted).max(initial=0, where=np.isfinite(wanted)))
    return bool(np.allclose(got, wanted, rtol=0, atol=tolerance * scale))
