"""Time rivals side by side, so that a busy machine slows them alike."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np

from ..detector.batch import Batch
from ..detector.bundle.contents import Bundle
from ..detector.detector import Detector
from ..detector.probe.calls import has_fixed_shapes
from ..detector.probe.run import Probe, ProbePlan, feed_one
from ..detector.runtime.session import RuntimeOptions, Session

_TURN_SECONDS = 0.03
_COST_SECONDS = 4


def median_seconds(
    rivals: Sequence[Callable[[], object]], *, rounds: int, limit: float = inf
) -> list[float]:
    """Each rival's median call. They take short turns, and each turn's first call warms up.

    No new round starts after `limit` seconds.
    """
    deadline = time.perf_counter() + limit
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
        if time.perf_counter() > deadline:
            break
    return [float(np.median(calls)) for calls in times]


def request_cost(
    subject: Bundle | ProbePlan, row: Batch, runtime: RuntimeOptions
) -> dict[str, float]:
    """Milliseconds for one row on one thread: the bare model, and `check` or the probe alone."""
    plan = subject.probe if isinstance(subject, Bundle) else subject
    one_thread = replace(runtime, threads=1)
    fixed = has_fixed_shapes(plan.model_spec)
    bare = Session(plan.model, one_thread, plan.weights, fixed_shapes=fixed)
    probe = Probe(plan, one_thread)
    names, feed = plan.model_spec.output_names, feed_one(row, plan.model_spec)
    guarded: list[Callable[[], object]] = [partial(probe.run, row)]
    if isinstance(subject, Bundle):
        named = row.feed(plan.model_spec.inputs)
        given = named if row.others else named[plan.model_spec.input.name]
        guarded = [partial(Detector(bundle, probe).check, given) for bundle in _paths(subject)]
    alone, *each = median_seconds(
        [partial(bare.run, feed, names), *guarded], rounds=12, limit=_COST_SECONDS
    )
    total, ratios = each[0], {}
    if isinstance(subject, Bundle) and (screen := subject.scorer.screen):
        passed, doubted, plain = each
        total = passed + screen.doubted * (doubted - passed)
        ratios = {"doubted_ratio": doubted / alone, "plain_ratio": plain / alone}
    return {"bare_ms": alone * 1e3, "guarded_ms": total * 1e3, "ratio": total / alone, **ratios}


def _paths(bundle: Bundle) -> list[Bundle]:
    """A fast bundle as if it doubted no row, as if it doubted all, and without its screen."""
    screen = bundle.scorer.screen
    if not screen:
        return [bundle]
    screens = (replace(screen, limit=inf), replace(screen, limit=-inf), None)
    return [replace(bundle, scorer=replace(bundle.scorer, screen=each)) for each in screens]
