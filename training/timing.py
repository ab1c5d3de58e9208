"""Time rivals side by side, so that a busy machine slows them alike."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from ..detector.bundle.contents import Bundle
from ..detector.detector import Detector
from ..detector.probe.run import Probe, ProbePlan
from ..detector.runtime.session import Placement, Session
from ..detector.tensors import Array

_TURN_SECONDS = 0.03


def median_seconds(rivals: Sequence[Callable[[], object]], *, rounds: int) -> list[float]:
    """Each rival's median call. They take short turns, and each turn's first call warms up."""
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(rounds):
        for rival, calls in zip(rivals, times, strict=True):
            rival()
            now = time.perf_counter()
            end = now + _TURN_SECONDS
            while now < end:
                start = now
                rival()
                now = time.perf_counter()
                calls.append(now - start)
    return [float(np.median(calls)) for calls in times]


def request_cost(subject: Bundle | ProbePlan, row: Array, placement: Placement) -> dict[str, float]:
    """Milliseconds for one row on one thread: the bare model, and `check` or the probe alone."""
    plan = subject.probe if isinstance(subject, Bundle) else subject
    one_thread = Placement(placement.device, threads=1)
    bare, probe = Session(plan.model, one_thread), Probe(plan, one_thread)
    guarded = Detector(subject, probe).check if isinstance(subject, Bundle) else probe.run
    names, x = plan.anatomy.output_names, row[None]
    batch = np.repeat(x, plan.anatomy.batch, axis=0)
    alone, total = median_seconds([lambda: bare.run(batch, names), lambda: guarded(x)], rounds=12)
    return {"bare_ms": alone * 1e3, "guarded_ms": total * 1e3, "ratio": total / alone}
