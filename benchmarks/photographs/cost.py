"""Time `check` beside the bare model, in turns, on clean photographs and one thread."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import nccr
from benchmarks.photographs.subjects import PhotoSubject
from nccr.detector.detector import bundle_of
from nccr.detector.runtime.options import RuntimeOptions
from nccr.detector.runtime.session import Session
from nccr.detector.tensors import Array

_ROWS = 50


def cost_line(subject: PhotoSubject) -> list[str]:
    """The bare model's mean time, and then each bundle's as a multiple of it."""

    def measure() -> list[float]:
        paths = subject.bundle(), _fast_bundle(subject)
        detectors = [nccr.load(path, device="cpu", threads=1) for path in paths]
        plan = bundle_of(detectors[0]).probe
        session = Session(plan.model, RuntimeOptions("cpu", 1), plan.weights, fixed_shapes=True)
        name, outputs = plan.model_spec.input.name, plan.model_spec.output_names
        calls: list[Callable[[Array], object]] = [lambda x: session.run({name: x}, outputs)]
        calls += [detector.check for detector in detectors]
        rows = subject.domain.from_unit(subject.pixels[: _ROWS + 1])
        seconds = [[_seconds(call, row[None]) for call in calls] for row in rows]
        return list(np.mean(seconds[1:], axis=0))  # The first calls warm up.

    bare, *guarded = subject.store.json("cost", measure)
    return [f"{1000 * bare:.0f} ms", *(f"{seconds / bare:.2f}" for seconds in guarded)]


def _fast_bundle(subject: PhotoSubject) -> Path:
    """It is only timed, so it gets the least work that `fit` can do."""

    def fit(path: Path) -> None:
        photos, mean, std = subject.store.path("photos"), subject.mean, subject.std
        nccr.fit(
            *(subject.model, photos, 0.05),
            fast=True,
            budget=1,
            seed=0,
            mean=mean,
            std=std,
            crop=0.875,
        ).save(path)

    return subject.store.file("fast.nccr", fit)


def _seconds(call: Callable[[Array], object], x: Array) -> float:
    start = time.perf_counter()
    call(x)
    return time.perf_counter() - start
