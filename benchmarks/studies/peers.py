"""Coverage beside dnn-tip, CLEVER beside ART's, and memory on ten times the rows."""

import io
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import cached_property
from math import inf
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from art.estimators.classification import PyTorchClassifier
from art.metrics import clever_u
from dnn_tip import neuron_coverage, surprise

import nccr
from benchmarks.studies.experiments import Experiments
from benchmarks.tables import Table
from nccr.analysis.studies.common.cache import Cache
from nccr.analysis.studies.common.context import StudyContext
from nccr.analysis.studies.common.model import StudiedModel, open_studied_model
from nccr.analysis.studies.common.rows import LabelledDataset
from nccr.analysis.studies.coverage.neurons import NeuronCoverage
from nccr.analysis.studies.coverage.surprise import DistanceSurprise, LikelihoodSurprise
from nccr.analysis.studies.options import CoverageOptions
from nccr.analysis.studies.robustness import clever
from nccr.detector.runtime.options import RuntimeOptions
from nccr.detector.tensors import Array

_T = TypeVar("_T")

_BATCH, _CLEVER_ROWS = 1024, 20
_PEAK = """import sys
from benchmarks.memory import peak_mib
print(peak_mib(*sys.argv[1:]))"""


class Peers:
    """The tables that compare nccr with other tools, on MNIST."""

    def __init__(self, mnist: Experiments) -> None:
        self._mnist = mnist
        self.tables = {"speed": self._speed, "memory": self._memory, "clever": self._clever}

    @cached_property
    def _opened(self) -> tuple[StudiedModel, LabelledDataset]:
        context = StudyContext(Cache(self._mnist.store.folder), runtime=RuntimeOptions("cpu", 1))
        return open_studied_model(self._mnist.model, self._mnist.test, context)

    def _speed(self) -> Table:
        """Both get the same activations. dnn-tip's DSA runs on threads of its own choosing."""
        classifier, test = self._opened
        (known, classes), (new, predicted) = (
            self._activations(rows)
            for rows in (classifier.rows_of(self._mnist.train, "training"), test)
        )
        widths, last = classifier.widths, slice(-classifier.widths[-1], None)
        low, high = known.min(axis=0), known.max(axis=0)
        traces = known[:, last], classes, new[:, last], predicted
        table: Table = [["", "nccr", "dnn-tip", "Ratio", "Values within 0.0001"]]
        totals = np.zeros(2)
        for title, ours, theirs, given in (
            ("NC, KMNC, NBC, SNAC, TKNC", _neurons, _their_neurons, (new, widths, low, high)),
            ("LSA", _lsa, _their_lsa, traces),
            ("DSA", _dsa, _their_dsa, traces),
        ):
            (a, own), (b, other) = (_timed(run, *given) for run in (ours, theirs))
            same = f"{(np.abs(a - b) < 1e-4).sum():,} of {len(a):,}"
            table.append([title, f"{own:.2f} s", f"{other:.2f} s", f"{other / own:.1f}", same])
            totals += own, other
        mnist = self._mnist
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            nccr.study.coverage(
                mnist.model, mnist.test, train=mnist.train, folder=folder, threads=1
            )
            whole = time.perf_counter() - start
        for title, own in (("All of them", totals[0]), ("With the model and the page", whole)):
            table.append(
                [title, f"{own:.2f} s", f"{totals[1]:.2f} s", f"{totals[1] / own:.1f}", ""]
            )
        return table

    def _memory(self) -> Table:
        mnist, table = self._mnist, [["Test rows", "Peak memory"]]
        pixels, peaks = np.load(mnist.test)["x"], []
        for copies in (1, 10, 50):
            with tempfile.TemporaryDirectory() as name:
                data = Path(name, "test.npy")
                shifts = [(i % 7 - 3, i // 7 - 3) for i in range(24, 24 + copies)]
                np.save(data, np.concatenate([np.roll(pixels, by, (1, 2)) for by in shifts]))
                # A child's peak counts its parent's memory, so a small process starts it.
                command = [sys.executable, "-c", _PEAK, "study", "coverage", mnist.model, data]
                command += ["--train", mnist.train, "-o", Path(name, "out"), "--threads=1"]
                peaks.append(float(subprocess.check_output([*map(str, command)])))
            table.append([f"{copies * len(pixels):,}", f"{peaks[-1]:.0f} MiB"])
        return [*table, ["Last over first", f"{peaks[-1] / peaks[0]:.2f}"]]

    def _clever(self) -> Table:
        classifier, rows = self._opened
        sample = classifier.draw(rows, _CLEVER_ROWS)
        model, module = classifier.differentiable(sample.domain), torch.nn.Module()
        module.forward = model.unrounded
        loss, shape = torch.nn.CrossEntropyLoss(), sample.x.shape[1:]
        theirs = PyTorchClassifier(module, loss, shape, 10, clip_values=(0, 1), device_type="cpu")
        table: Table = [["Norm", "nccr", "ART", "nccr to ART", "nccr to nccr", "ART to ART"]]
        np.random.seed(0)
        for name, norm in clever.NORMS.items():
            radius = clever.ball_radius(norm, self._mnist.sizes.steps / 255, sample.x[0].size)
            rng, units = np.random.default_rng(0), sample.domain.to_unit(sample.x)
            ours, again = (
                np.array([clever.clever(model.unrounded, x, norm, radius, rng) for x in units])
                for _ in range(2)
            )
            options = {"norm": norm if norm == inf else int(norm), "verbose": False}
            first, second = (
                np.array([clever_u(theirs, x, 16, 8, radius, **options) for x in units])
                for _ in range(2)
            )
            pairs = (ours, first), (again, ours), (second, first)
            gaps = (f"{np.median(np.abs(a / b - 1)):.0%}" for a, b in pairs)
            table.append([name, f"{ours.mean():.3g}", f"{first.mean():.3g}", *gaps])
        return table

    def _activations(self, rows: LabelledDataset) -> tuple[Array, Array]:
        parts = [self._opened[0].neurons(x) for _, x in rows.stream()]
        neurons, logits = map(np.concatenate, zip(*parts, strict=True))
        return neurons, logits.argmax(axis=1)


def _timed(run: Callable[..., _T], *given: object) -> tuple[_T, float]:
    sink = io.StringIO()
    with redirect_stdout(sink), redirect_stderr(sink), warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        return run(*given), time.perf_counter() - start


def _neurons(values: Array, widths: list[int], low: Array, high: Array) -> Array:
    coverage = NeuronCoverage(widths, low, high, CoverageOptions())
    for start in range(0, len(values), _BATCH):
        coverage.add(values[start : start + _BATCH])
    return np.array([value for name, value in coverage.measures().items() if name != "TKNP"])


def _their_neurons(values: Array, widths: list[int], low: Array, high: Array) -> Array:
    """dnn-tip needs scaled layers for NC, and wider ranges, as it counts their ends as outside."""
    layers, criteria = np.split(values, np.cumsum(widths)[:-1], axis=1), CoverageOptions()
    scaled = [(v - v.min(1, keepdims=True)) / np.ptp(v, axis=1, keepdims=True) for v in layers]
    below, above, none = [np.nextafter(low, -inf)], [np.nextafter(high, inf)], [np.zeros_like(low)]
    profiles = [
        *(neuron_coverage.NAC(threshold)(scaled) for threshold in criteria.thresholds),
        neuron_coverage.KMNC([low], [high], criteria.sections)(layers),
        neuron_coverage.NBC(below, above, none, 0)(layers),
        neuron_coverage.SNAC(above, none, 0)(layers),
        neuron_coverage.TKNC(criteria.top)(layers),
    ]
    return np.array([profile.any(axis=0).mean() for _, profile in profiles])


def _lsa(known: Array, classes: Array, new: Array, predicted: Array) -> Array:
    return LikelihoodSurprise(known, classes)(new, predicted)


def _their_lsa(known: Array, classes: Array, new: Array, predicted: Array) -> Array:
    """dnn-tip's density fails on a dead neuron, so it is told how many live ones there are."""

    def density(traces: Array, _: Array) -> object:
        variances = traces.var(axis=0)
        return surprise.LSA(traces, max_features=int((variances > 1e-6 * variances.max()).sum()))

    lsa = surprise.MultiModalSA.build_by_class(known.astype(float), classes, density)
    return np.asarray(lsa(new, predicted))


def _dsa(known: Array, classes: Array, new: Array, predicted: Array) -> Array:
    return DistanceSurprise(known, classes)(new, predicted)


def _their_dsa(known: Array, classes: Array, new: Array, predicted: Array) -> Array:
    return np.asarray(surprise.DSA(known, classes)(new, predicted))
