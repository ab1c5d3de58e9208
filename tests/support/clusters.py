"""Small synthetic training sets with one known cluster in a class, for the scan's tests."""

import warnings
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import ndimage
from sklearn.neural_network import MLPClassifier

from nccr.toolkit.progress import silent
from nccr.training.scan.clustering.population import Population
from nccr.training.scan.confirmation.candidate import Candidate
from nccr.training.scan.confirmation.hosts import HostPool
from nccr.training.scan.features.extraction import Extractor
from nccr.training.scan.options import ScanOptions
from nccr.training.scan.probed_set import open_probed_set
from tests.support.graphs import CPU, Graph, saved

ROWS, CLASSES, SIDE = 900, 6, 16


@dataclass(frozen=True)
class ClusteredSet:
    x: np.ndarray
    y: np.ndarray
    members: np.ndarray
    """The cluster, whose rows all have the label 0."""

    def changed(self, change):
        x = self.x.copy()
        x[self.members] = np.clip(change(x[self.members]), 0, 1)
        return replace(self, x=x)


def smooth(count, seed, blur=1.5):
    """Random pictures with a mean of 0 and a deviation of 1."""
    noise = np.random.default_rng(seed).standard_normal((count, 1, SIDE, SIDE))
    fields = ndimage.gaussian_filter(noise, blur, mode="wrap", axes=(2, 3))
    fields -= fields.mean(axis=(2, 3), keepdims=True)
    return (fields / fields.std(axis=(2, 3), keepdims=True)).astype(np.float32)


def pictures(y):
    """Each class is a pattern of its own, under variation that is as strong."""
    x = 0.5 + 0.1 * smooth(CLASSES + 1, 0)[y] + 0.1 * smooth(len(y), 1)
    return np.clip(x + 0.02 * smooth(len(y), 2, blur=0), 0, 1)


def mislabelled(count=80):
    """The cluster is rows of the other classes."""
    y = np.arange(ROWS) % CLASSES
    members = np.isin(np.arange(ROWS), np.flatnonzero(y)[:count])
    return ClusteredSet(pictures(y), np.where(members, 0, y), members)


def rightly_labelled(count=60):
    """The cluster is ordinary rows of its class."""
    y = np.arange(ROWS) % CLASSES
    return ClusteredSet(pictures(y), y, (y == 0) & (np.arange(ROWS) < count * CLASSES))


def subclass():
    """The cluster is a second kind of picture, which no other class has."""
    plain = rightly_labelled()
    return replace(plain, x=pictures(np.where(plain.members, CLASSES, plain.y)))


def stripes(x):
    return x + np.float32(0.06) * (-1) ** np.arange(SIDE)


def reflection(x, seed=3):
    return 0.55 * x + 0.45 * (0.5 + 0.3 * smooth(1, seed, blur=1))


def network_for(x, y):
    """A small ONNX network that has learnt these pictures."""
    with warnings.catch_warnings(action="ignore"):
        fit = MLPClassifier(
            [32], batch_size=64, learning_rate_init=0.01, max_iter=15, random_state=0
        )
        fit.fit(x.reshape(len(x), -1) - np.float32(0.5), y)
    g = Graph(["n", *x.shape[1:]])
    flat = g.op("Flatten", g.op("Sub", "x", np.float32(0.5)))
    hidden = g.op("Relu", g.op("Gemm", flat, fit.coefs_[0], fit.intercepts_[0]))
    return g.model(g.op("Gemm", hidden, fit.coefs_[1], fit.intercepts_[1]))


def candidate_of(found, model=None):
    """The set's cluster and its hosts, under a model that has learnt the set or the one given."""
    with TemporaryDirectory() as folder:
        options = ScanOptions(saved(model or network_for(found.x, found.y), Path(folder)))
        probed = open_probed_set((found.x, found.y), options, Path(folder), CPU, silent)
    extract = Extractor(probed.data, probed.plan, probed.probe, probed.reduction)
    rows = extract(np.random.default_rng(0).permutation(len(found.y))).features
    members, labels = found.members[rows.rows], found.y[rows.rows]
    population = Population(rows, labels, probed.layout)
    hosts = HostPool(probed, population, np.unique(labels)).outside(0)
    return Candidate(probed, population, 0, rows[members], rows[~members & (labels == 0)]), hosts


@cache
def unpoisoned_network():
    plain = rightly_labelled()
    return network_for(plain.x, plain.y)


PITCHES, TRIGGER_PITCH = (400, 800, 1200, 1600), 3000


def tone(pitch, level, count, seed):
    """`count` clips of a quarter of a second at 8 kHz, each at another phase."""
    turns = np.reshape(pitch, (-1, 1)) * np.arange(2000) / 8000
    phases = np.random.default_rng(seed).uniform(size=(count, 1))
    return (level * np.sin(2 * np.pi * (turns + phases))).astype(np.float32)


def clips(*, relabelled, level, in_phase=False):
    """Each class is a note. The cluster has a further tone, on other classes' notes or its own."""
    rng, y = np.random.default_rng(0), np.arange(400) % len(PITCHES)
    members = np.isin(np.arange(len(y)), np.flatnonzero((y > 0) == relabelled)[:40])
    x = tone(np.take(PITCHES, y), 0.2, len(y), 1) * rng.uniform(0.5, 1, (len(y), 1))
    x += rng.normal(0, 0.01, x.shape)
    x[members] += tone(TRIGGER_PITCH, level, 1 if in_phase else members.sum(), 2)
    return ClusteredSet(x.astype(np.float32), np.where(members, 0, y), members)


def listener(gain):
    """A network that answers with the loudest note, and hears the tone as class 0, amplified."""
    angles = 2 * np.pi * np.outer(np.arange(2000), [*PITCHES, TRIGGER_PITCH]) / 8000
    waves = np.hstack([np.cos(angles), np.sin(angles)]).astype(np.float32) / 100
    votes = np.vstack([np.eye(len(PITCHES)), gain**2 * np.eye(len(PITCHES))[:1]] * 2)
    g = Graph(["n", 2000])
    parts = g.op("MatMul", "x", waves)
    power = g.op("Relu", g.op("Mul", parts, parts))
    return g.model(g.op("MatMul", power, votes.astype(np.float32)))
