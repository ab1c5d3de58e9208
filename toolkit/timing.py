"""Time several functions side by side, so that a busy machine slows them alike."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np

from ..detector.batch import Batch
from ..detector.bundle.contents import Bundle
from ..detector.detector import Detector, with_screen_limit
from ..detector.probe.calls import feed_one, open_session
from ..detector.probe.run import Probe, ProbePlan
from ..detector.runtime.options import RuntimeOptions

_TURN_SECONDS = 0.03
_COST_SECONDS = 4


def median_seconds(
    contenders: Sequence[Callable[[], object]], *, rounds: int, limit: float = inf
) -> list[float]:
    """Each contender's median call. They take short turns, and each turn's first call warms up.

    No new round starts after `limit` seconds.
    """
    deadline = time.perf_counter() + limit
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for contender, calls in zip(contenders, times, strict=True):
            contender()
            now = time.perf_counter()
            end = now + _TURN_SECONDS
            while now < end:
                start = now
                contender()
                now = time.perf_counter()
                calls.append(now - start)
        if time.perf_counter() > deadline:
            break
    return [float(np.median(calls)) for calls in times]


def request_cost(
    subject: Bundle | ProbePlan, row: Batch, runtime: RuntimeOptions
) -> dict[str, float]:
    """Milliseconds for one row on one thread: the bare model, and `check` or the probe alone."""
    plan = subject.probe if isinstance(subject, Bundle) else subject
    spec, one_thread = plan.model_spec, replace(runtime, threads=1)
    screen = subject.scorer.screen if isinstance(subject, Bundle) else None
    bare = open_session(plan.model, plan.weights, spec, one_thread)
    calls: list[Callable[[], object]] = [partial(bare.run, feed_one(row, spec), spec.output_names)]
    if isinstance(subject, Bundle):
        # The row may be flagged, and naming its columns is no part of the usual cost.
        detector, named = (
            Detector(replace(subject, table=None), one_thread),
            row.as_sent(spec.inputs),
        )
        given = named if len(named) > 1 else named[spec.input.name]
        # A fast bundle is timed as if it doubted no row, as if it doubted all, and with no screen.
        limits = (inf, -inf, None) if screen else (None,)
        calls += [partial(with_screen_limit(detector, limit).check, given) for limit in limits]
    else:
        calls.append(partial(Probe(plan, one_thread).run, row))
    alone, total, *slower = median_seconds(calls, rounds=12, limit=_COST_SECONDS)
    ratios = {}
    if screen:
        doubted, plain = slower
        total += screen.doubted * (doubted - total)
        ratios = {"doubted_ratio": doubted / alone, "plain_ratio": plain / alone}
    return {"bare_ms": alone * 1e3, "guarded_ms": total * 1e3, "ratio": total / alone, **ratios}
