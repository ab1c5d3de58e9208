"""The bare model, `check` and the paper's NCCR, in turns on the same clean rows."""

import time
from collections.abc import Callable

import numpy as np

import nccr
from benchmarks.mlserver.paper import answer_and_changes
from benchmarks.speed.models import Timed
from nccr.detector.runtime.options import RuntimeOptions
from nccr.detector.runtime.session import Session
from nccr.detector.tensors import Array

BARE, CHECK, FAST, PAPER = "Bare model", "`check`", "`check`, fast", "NCCR as published"
CHECK_TWICE = "`check`, two passes"

_ROUNDS, _ROWS_IN_ALL = 10, 2000
_PAPERS_SHARE = 0.2


def calls_of(timed: Timed, device: str) -> dict[str, Callable[[Array], object]]:
    runtime, name = RuntimeOptions(device, threads=1), timed.input
    bare = Session(timed.model, runtime, fixed_shapes=True)
    tapped, outputs = Session(timed.with_every_relu(), runtime), ["logits"]
    return {
        BARE: lambda x: bare.run({name: x}, outputs),
        CHECK_TWICE: nccr.load(timed.two_passes, device=device, threads=1).check,
        CHECK: nccr.load(timed.bundle, device=device, threads=1).check,
        FAST: nccr.load(timed.fast, device=device, threads=1).check,
        PAPER: lambda x: answer_and_changes(lambda each: tapped.run({name: each}, []), x),
    }


def seconds_for_each_call(timed: Timed, rows: int, device: str) -> dict[str, Array]:
    """Each round has rows of its own, since a fast bundle's cost depends on the row."""
    calls = calls_of(timed, device)
    batches = timed.batches(rows)[: _ROWS_IN_ALL // rows]
    times: dict[str, list[float]] = {label: [] for label in calls}
    for call in calls.values():
        call(batches[0])
    for turn in range(_ROUNDS):
        for label, call in calls.items():
            if label != PAPER or turn < _PAPERS_SHARE * _ROUNDS:
                times[label] += [seconds_of(call, x) for x in batches[turn::_ROUNDS]]
    return {label: np.array(seconds) for label, seconds in times.items()}


def seconds_of(call: Callable[[Array], object], x: Array) -> float:
    start = time.perf_counter()
    call(x)
    return time.perf_counter() - start
