"""Check a rewritten graph against the untouched model."""

from collections.abc import Sequence

import numpy as np

from ..batch import Batch
from ..runtime.options import RuntimeOptions
from ..tensors import Array
from .run import CLEAN_STATISTICS, Outputs, Probe, ProbePlan, join_outputs, statistic

# As shares of a tensor's largest value. Kernels sum in different orders, which moves
# float32 results by about a tenth of this.
_ROUNDING = 1e-5
_HALF_ROUNDING = 4e-3
_STATISTICS_ROUNDING = 1e-3


def find_mismatch(
    probe: Probe, samples: Sequence[Batch], expected: Sequence[Outputs]
) -> str | None:
    """Say what is wrong, or return None if the probe answers as the model does in any batch."""
    problems = (_mismatch(probe, *pair) for pair in zip(samples, expected, strict=True))
    return next(filter(None, problems), None)


def find_screen_mismatch(plan: ProbePlan, sample: Batch, runtime: RuntimeOptions) -> str | None:
    """The same for a screen, which is compared with the probe that has been verified."""
    probe, screen = Probe(plan, runtime), Probe(plan, runtime, screen=True)
    outputs, screened = screen.run(sample, [statistic(name) for name in CLEAN_STATISTICS])
    statistics = probe.read(sample)
    for name, wanted in probe.run(sample)[0].items():
        if not agree(outputs[name], wanted, _rounding_of(wanted)):
            return f"output '{name}' differs from the untouched model's"
    for name, got in zip(CLEAN_STATISTICS, screened, strict=True):
        if not agree(got, getattr(statistics, name)[:, -got.shape[1] :], _HALF_ROUNDING):
            return f"its {name} differs from the probe's"
    return None


def _rounding_of(output: Array) -> float:
    return _HALF_ROUNDING if output.dtype == np.float16 else _ROUNDING


def _mismatch(probe: Probe, sample: Batch, expected: Outputs) -> str | None:
    rows = [sample[row : row + 1] for row in range(len(sample))]
    names = [statistic(field) for field in ("activation", "change", "logits")]
    outputs, together = probe.run(sample, names)
    answers, apart = zip(*(probe.run(row, names) for row in rows), strict=True)
    alone = join_outputs(answers)
    for name, wanted in expected.items():
        if wanted.dtype.kind == "f" and np.isnan(wanted).any():
            return f"the untouched model's output '{name}' is NaN on these rows"
        tolerance = _rounding_of(wanted)
        if not all(agree(got[name], wanted, tolerance) for got in (outputs, alone)):
            return f"output '{name}' differs from the untouched model's"
    for batch, *parts in zip(together, *apart, strict=True):
        singles = np.concatenate(parts)
        if not np.isfinite(batch).all():
            return "its neurons are NaN or infinite once noise is added to the input"
        if len(batch) != len(sample) or not agree(batch, singles, _STATISTICS_ROUNDING):
            return "the same row gives different statistics from one call to the next"
    return None


def agree(got: Array, wanted: Array, tolerance: float) -> bool:
    """Whether two tensors are equal to within `tolerance` of the largest finite value."""
    if got.shape != wanted.shape:
        return False
    if wanted.dtype.kind != "f":
        return bool(np.array_equal(got, wanted))
    scale = float(np.abs(wanted).max(initial=0, where=np.isfinite(wanted)))
    return bool(np.allclose(got, wanted, rtol=0, atol=tolerance * scale))
