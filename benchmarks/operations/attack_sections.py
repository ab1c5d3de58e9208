"""The tables of docs/results/operations.md on query attacks and on alerts."""

from pathlib import Path

import numpy as np

import nccr
from benchmarks.detection.bundles import bundle_path, fitted
from benchmarks.images import load_images
from benchmarks.operations import cameras
from benchmarks.operations.paging import ROWS_PER_SECOND, first_firings, mixed
from benchmarks.operations.queries import (
    asking,
    attack,
    foolbox_boundary,
    foolbox_hop_skip_jump,
    nes,
    simba,
    with_noise,
)
from benchmarks.operations.sidecar import sidecar
from benchmarks.operations.traffic import MODEL, Reply
from benchmarks.speed.models import resnet_50
from benchmarks.store import Store
from benchmarks.subjects.catalogue import Catalogue, Subject
from benchmarks.tables import Table
from nccr.analysis.evaluation.evaluation_set import EvaluationSet
from nccr.analysis.evaluation.options import EvaluateOptions
from nccr.detector.detector import bundle_of
from nccr.detector.tensors import Array
from nccr.toolkit.attacks.base import Method, seeded
from nccr.toolkit.attacks.square import square
from nccr.toolkit.attacks.standard import pgd
from nccr.toolkit.attacks.suite import smooth_suite
from nccr.toolkit.modalities.pictures.changes import blur
from nccr.toolkit.progress import silent

_ATTACKED, _WITHIN, _LONG, _LIMIT = 100, 50, 20, 200
_BOUNDARY_LIMIT = 1000
_MINUTES = 20


class AttackSections:
    """The builders of the tables on attacks, by the name of each table."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._resnet = catalogue, catalogue.resnet()
        self.tables = {"queries": self._queries, "harmless": self._harmless, "alerts": self._alerts}

    def _queries(self) -> Table:
        table: Table = [
            [
                *("Model", "Attack", "Noticed within 50 queries", "Over sooner", "Neither"),
                *("Noticed at, median; latest", "Of those with 20 queries or more, noticed"),
            ]
        ]
        for name, subject, budget in (
            ("ResNet-20", self._resnet, 8),
            ("LeNet-5", self._catalogue.lenet(), 76),
        ):
            squares = square(epsilon=budget / 255, channel_axis=1)
            methods = {
                "HopSkipJump": foolbox_hop_skip_jump,
                f"NES {budget}/255": nes(budget / 255),
                f"Square {budget}/255": squares,
                "The same, with noise of 8/255 on each query": with_noise(squares, 8 / 255),
                "With noise of 32/255": with_noise(squares, 32 / 255),
                "**SimBA**": simba,
                "Boundary": foolbox_boundary,
            }
            table += [
                [name, how, *self._noticed(subject, method)] for how, method in methods.items()
            ]
        return table

    def _noticed(self, subject: Subject, method: Method) -> list[str]:
        path, (x, y) = bundle_path(subject, self._catalogue.cache), subject.judged
        right = fitted(subject, Store(path.parent)).detector.check(x[:200]).prediction == y[:200]
        limit = _BOUNDARY_LIMIT if method is foolbox_boundary else _LIMIT
        with sidecar(f"{MODEL}={path}") as served, asking(served.address) as ask:
            trials = [
                attack(ask, method, x[row], int(y[row]), limit=limit, seed=row, enough=_LONG)
                for row in np.flatnonzero(right)[:_ATTACKED].tolist()
            ]
        noticed = [trial.noticed_at for trial in trials if trial.noticed_at]
        early = sum(query <= _WITHIN for query in noticed)
        won = sum(trial.queries <= _WITHIN and not trial.noticed_at for trial in trials)
        long = [bool(trial.noticed_at) for trial in trials if trial.queries >= _LONG]
        return [
            *map(str, (early, won, len(trials) - early - won)),
            f"{np.median(noticed):.0f}; {max(noticed)}" if noticed else "",
            f"{sum(long)} of {len(long)}",
        ]

    def _harmless(self) -> Table:
        catalogue, resnet, lenet = self._catalogue, self._resnet, self._catalogue.lenet()

        def images(name: str) -> Array:
            return load_images(catalogue.material / "data" / f"{name}-train.npz")[0][:10_000]

        cifar, mnist = images("cifar10"), images("mnist")
        on_cifar, on_mnist = (bundle_path(subject, catalogue.cache) for subject in (resnet, lenet))
        large = resnet_50(catalogue).bundle
        table: Table = [["Traffic", "Rows", "Near-duplicates", "Called probing"]]
        for name, path, x in (
            ("CIFAR-10", on_cifar, cifar),
            ("MNIST", on_mnist, mnist),
            ("GTSRB: frames of signs, from a moving car", on_cifar, images("gtsrb")),
            ("One image, retried", on_cifar, cifar[np.zeros(1000, int)]),
            ("Ten still scenes with noise of 2/255", on_cifar, cameras.still(cifar[:10], 2)),
            ("With noise of 8/255", on_cifar, cameras.still(cifar[:10], 8)),
            ("With light that waxes and wanes", on_cifar, cameras.changing_light(cifar[:10])),
            ("The same, on digits", on_mnist, cameras.changing_light(mnist[:10])),
            ("Real video of a street, at 224 px", large, cameras.video(catalogue, "vtest", large)),
            ("Real video of a tree, at 224 px", large, cameras.video(catalogue, "tree", large)),
        ):
            input_name = bundle_of(nccr.load(path)).probe.model_spec.input.name
            with (
                sidecar(f"{MODEL}={path}") as served,
                asking(served.address, name=input_name) as ask,
            ):
                if not all(ask(x[start : start + 16]).scored for start in range(0, len(x), 16)):
                    raise RuntimeError("some rows were not scored")
                counts = [
                    int(served.total(f"nccr_{n}_total")) for n in ("near_duplicates", "probing")
                ]
            table.append([name, f"{len(x):,}", *(f"{n:,} ({n / len(x):.2%})" for n in counts)])
        return table

    def _alerts(self) -> Table:
        cache = self._catalogue.cache
        backdoored, target = self._catalogue.published("cifar10", "badnets")
        path, (x, y) = bundle_path(self._resnet, cache), self._resnet.judged
        detector = fitted(self._resnet, Store(path.parent)).detector
        clean = x[: _MINUTES * 60 * ROWS_PER_SECOND]
        assert backdoored.trigger
        triggered = backdoored.trigger(x[::-1][y[::-1] != target])
        rows = EvaluationSet(detector, (x, y), EvaluateOptions(), silent)
        network = rows.classifier.differentiable(rows.domain)
        (coarse,) = (a for a in smooth_suite(8 / 255, rows.domain) if a.family == "Low-resolution")
        with seeded(np.random.default_rng(0)):
            attacked, smooth = (
                network.attack(method, x[-800:], y[-800:])
                for method in (pgd(epsilon=8 / 255), coarse.method)
            )
        mean, std = x.mean((0, 2, 3), keepdims=True), x.std((0, 2, 3), keepdims=True)
        searched = _square_queries(path, x, y)
        traffic = {
            "Clean": clean,
            "20% one flagged input, retried": mixed(clean, x[detector.check(x).flagged][:1], 0.2),
            **{
                f"{share:.0%} PGD 8/255": mixed(clean, attacked, share)
                for share in (0.2, 0.05, 0.01)
            },
            "20% low-resolution PGD 8/255": mixed(clean, smooth, 0.2),
            "20% Square's queries, for one image after another": mixed(clean, searched, 0.2),
            "All 0 to 255": clean * np.float32(255),
            "All standardised": (clean - mean) / std,
            "All BGR": clean[:, ::-1],
            "All blurred by 1 px": np.stack(
                [blur(r.transpose(1, 2, 0), 1) for r in clean]
            ).transpose(0, 3, 1, 2),
            "All with noise of 16/255": cameras.noisy(clean, 16),
            "A fixed camera": cameras.still(x[:1], 2, len(clean)),
            "The same, in light that waxes and wanes": cameras.changing_light(x[:1], len(clean)),
        }
        served = {name: (path, rows.astype(np.float32)) for name, rows in traffic.items()}
        other = bundle_path(backdoored, cache)
        served["I-BAU's backdoored CIFAR-10 model, clean"] = other, clean
        served["The same, 20% BadNets"] = other, mixed(clean, triggered, 0.2)
        return [
            ["Traffic", "Fired, after so many minutes"],
            *(
                [name, ", ".join(f"{a} ({s / 60:.1f})" for a, s in fired.items()) or "Nothing"]
                for name, fired in first_firings(served).items()
            ),
        ]


def _square_queries(path: Path, x: Array, y: Array) -> Array:
    """Record Square's queries to a sidecar, so that they can be mixed into other traffic."""
    queries: list[Array] = []
    with sidecar(f"{MODEL}={path}") as served, asking(served.address) as ask:

        def note(row: Array) -> Reply:
            queries.append(row)
            return ask(row)

        for row in range(len(x) - 40, len(x)):
            method = square(epsilon=8 / 255, channel_axis=1)
            attack(note, method, x[row], int(y[row]), limit=1000, seed=row)
    return np.concatenate(queries)
