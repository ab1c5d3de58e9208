"""Set a detector on a GPU beside the same one on the CPU: its verdicts, and its cost."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..detector.batch import Batch
from ..detector.detector import Detector, bundle_of, check_rows, probe_of
from ..detector.probe.run import BareModel
from ..toolkit.data.dataset import Dataset
from ..toolkit.progress import Progress
from ..toolkit.timing import median_seconds

_TIMED_ROWS = (1, 32)
_TIMING_SECONDS = 5
_CLOSE_RANKS, _CLOSE_SHARE = 2, 0.1
"""Rounding may move a p-value by this many calibration rows, or this share of the rate."""


@dataclass
class DeviceAgreement:
    """How the GPU's results differ from the CPU's, in rows."""

    rows: int = 0
    flagged_on_cpu: int = 0
    flagged_on_gpu: int = 0
    different_verdicts: int = 0
    close_calls: int = 0
    """Those of the different verdicts whose p-values are all but equal."""
    different_reasons: int = 0
    different_classes: int = 0
    largest_logit_difference: float = 0.0

    @property
    def holds(self) -> bool:
        return self.different_verdicts == self.close_calls


@dataclass(frozen=True)
class CallCost:
    """The median milliseconds of one call with this many rows."""

    rows: int
    gpu_bare_ms: float
    gpu_guarded_ms: float
    cpu_guarded_ms: float


def compare_devices(
    cpu: Detector, gpu: Detector, dataset: Dataset, progress: Progress
) -> tuple[DeviceAgreement, list[CallCost]]:
    found, first = DeviceAgreement(), None
    step = 1 / (len(bundle_of(cpu).calibration.scores) + 1)
    slack = max(_CLOSE_RANKS * step, _CLOSE_SHARE * cpu.fpr) + step / 2
    for _, batch in dataset.scan():
        first = first or batch
        wanted, got = check_rows(cpu, batch), check_rows(gpu, batch)
        differs = wanted.flagged != got.flagged
        found.rows += len(batch)
        found.flagged_on_cpu += int(wanted.flagged.sum())
        found.flagged_on_gpu += int(got.flagged.sum())
        found.different_verdicts += int(differs.sum())
        found.close_calls += int((differs & (np.abs(wanted.p_value - got.p_value) < slack)).sum())
        found.different_reasons += int((~differs & (wanted.reason != got.reason)).sum())
        found.different_classes += int((wanted.prediction != got.prediction).sum())
        gap = np.nan_to_num(np.abs(wanted.logits - got.logits)).max()
        found.largest_logit_difference = max(found.largest_logit_difference, float(gap))
        progress("Checking on both devices", found.rows, len(dataset))
    assert first
    return found, _costs(cpu, gpu, first)


def _costs(cpu: Detector, gpu: Detector, sample: Batch) -> list[CallCost]:
    plan = bundle_of(gpu).probe
    bare = BareModel(plan.model, plan.weights, plan.model_spec, probe_of(gpu).runtime)
    bare.try_batches(sample[np.arange(2) % len(sample)])
    costs = []
    for rows in _TIMED_ROWS:
        batch = sample[np.arange(rows) % len(sample)]
        checks = [partial(check_rows, detector, batch) for detector in (gpu, cpu)]
        seconds = median_seconds(
            [partial(bare.run, batch), *checks], rounds=12, limit=_TIMING_SECONDS
        )
        costs.append(CallCost(rows, *(1000 * each for each in seconds)))
    return costs
