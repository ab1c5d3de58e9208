"""Bring a new camera back to its rate of false alarms, from a real sidecar's sample and marks."""

import hashlib
import shutil
import warnings
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import ndimage

import nccr
from benchmarks.detection.bundles import bundle_path
from benchmarks.images import load_images
from benchmarks.store import Store
from benchmarks.subjects.catalogue import Catalogue
from benchmarks.tables import Table, Tables, fill_page
from nccr.analysis.review.index import MarkChange, QuarantineIndex
from nccr.detector.batch import Batch
from nccr.detector.detector import bundle_of
from nccr.detector.quarantined import hash_of
from nccr.detector.runtime.options import RuntimeOptions
from nccr.detector.tensors import Array
from nccr.serving.client import ask_reasons, child_sidecar
from nccr.toolkit.classifier import Classifier
from nccr.toolkit.data.domain import Domain
from nccr.training.fitting.recalibrate import recalibrate

_TRAFFIC, _JUDGED = slice(4000, 7500), slice(7500, 10_000)
"""The first 4,000 images fit the old bundle."""
_CAMPAIGN, _KEPT_SHARE = 150, 0.8
_ATTACKED_ROWS, _STEPS = 200, 20
_STICKER = (..., slice(2, 7), slice(2, 7))
_ATTACKS = {"PGD 2/255": 2 / 255, "PGD 8/255": 8 / 255, "Sticker": 1.0}


def new_camera(x: Array) -> Array:
    """It is warmer, sharpens its pictures, and leaves faint scan lines."""
    raw = x * np.array([1.06, 1, 0.92]).reshape(3, 1, 1)
    sharp = raw + 1.5 * (raw - ndimage.gaussian_filter(raw, 1, axes=(2, 3)))
    sharp[:, :, ::2] += 6 / 255
    return np.asarray((sharp.clip(0, 1) * 255).round() / 255, np.float32)


class Deployment:
    """A bundle for the old camera, its sidecar's quarantine, and the bundles made from that."""

    def __init__(self, material: Path, cache: Path) -> None:
        self._store, self._cache = Store(cache / "drift"), cache
        self._subject = Catalogue(material, cache).resnet()
        self._x, self._y = load_images(material / "data" / "cifar10-test.npz")

    @cached_property
    def old_bundle(self) -> Path:
        return bundle_path(self._subject, self._cache)

    def _bundle(self, name: str, make: Callable[[], nccr.Detector]) -> Path:
        with warnings.catch_warnings(action="ignore"):
            return self._store.file(f"{name}.nccr", lambda path: make().save(path))

    def _attacks(self, x: Array, y: Array) -> dict[str, Array]:
        """The rows that each attack makes the model get wrong."""
        classifier = Classifier.of_bundle(
            bundle_of(nccr.load(self.old_bundle)), RuntimeOptions("cpu")
        )
        classifier.sample = Batch(x[:8])
        model, right = classifier.differentiable(Domain.of(self._x)), classifier.predict(x) == y
        start, labels = (torch.tensor(each[right][:_ATTACKED_ROWS]) for each in (x, y))
        found = {}
        for name, epsilon in _ATTACKS.items():
            free, rows = torch.zeros_like(start), start.clone()
            free[_STICKER if name == "Sticker" else ...] = epsilon
            for _ in range(_STEPS):
                loss = torch.nn.functional.cross_entropy(model(rows.requires_grad_()), labels)
                step = torch.autograd.grad(loss, rows)[0].sign() * epsilon / 8
                rows = (rows.detach() + step).clamp(start - free, start + free).clamp(0, 1)
            sent = np.float32((rows.numpy() * 255).round() / 255)
            found[name] = np.asarray(sent)[classifier.predict(np.asarray(sent)) != labels.numpy()]
        return found

    @cached_property
    def _quarantine(self) -> Path:
        """The traffic holds a campaign of stickers, and every flagged row is marked rightly."""

        def write(path: Path) -> None:
            clean = new_camera(self._x[_TRAFFIC])
            stickers = self._attacks(clean[-_CAMPAIGN:], self._y[_TRAFFIC][-_CAMPAIGN:])["Sticker"]
            traffic = np.random.default_rng(0).permutation(
                np.concatenate([clean[:-_CAMPAIGN], stickers])
            )
            shutil.rmtree(work := path.with_suffix(".partial"), ignore_errors=True)
            bundle = bundle_of(nccr.load(self.old_bundle))
            options = (f"--quarantine={work}", f"--keep-sample={_KEPT_SHARE}", "--threads=1")
            with child_sidecar(self.old_bundle, *options) as ready:
                ask_reasons(
                    ready["grpc"], self.old_bundle.stem, bundle.probe.model_spec.input.name, traffic
                )
            attacks = {hashlib.sha256(row).hexdigest()[:16] for row in stickers}
            index = QuarantineIndex(work, "", bundle)
            index.change_marks(
                MarkChange(e.number, "", "attack" if hash_of(e.name) in attacks else "harmless")
                for e in index.refresh().entries
            )
            work.rename(path)

        return self._store.file("quarantine", write)

    def table(self) -> Table:
        old, new = self._x[_JUDGED], new_camera(self._x[_JUDGED])
        on_old, on_new = (
            self._store.arrays(f"attacks-{name}", partial(self._attacks, x, self._y[_JUDGED]))
            for name, x in (("old", old), ("new", new))
        )
        kept, clean = self._quarantine, new_camera(self._x[_TRAFFIC])[:-_CAMPAIGN]
        trusted = clean[: int(_KEPT_SHARE * len(clean))]

        def fit(data: Any, **options: Any) -> Callable[[], nccr.Detector]:
            return partial(
                nccr.fit,
                self._subject.model,
                data,
                like=self.old_bundle,
                seed=1,
                threads=1,
                **options,
            )

        def line(name: str, bundle: Path, clean: Array, attacks: dict[str, Array]) -> list[str]:
            detector = nccr.load(bundle)
            shares = [detector.check(x).flagged.mean() for x in (clean, *attacks.values())]
            return [name, f"{shares[0]:.1%}", *(f"{share:.0%}" for share in shares[1:])]

        remedies = {
            "`calibrate` on the sample": self._bundle(
                "calibrated", lambda: recalibrate(nccr.load(self.old_bundle), kept)
            ),
            "`fit --like` on the sample": self._bundle("sample", fit(kept)),
            "`fit --like --reviewed` on the sample": self._bundle("both", fit(kept, reviewed=kept)),
            "`fit --like --reviewed` on the old data": self._bundle(
                "reviewed", fit(self._subject.fitted, reviewed=kept)
            ),
            "`fit --like` on as many clean pictures": self._bundle("clean", fit(trusted)),
        }
        again = bundle_path(self._subject, self._cache, seed=1)
        return [
            [
                "Camera and bundle",
                "False alarms",
                *(f"{n} ({len(x)} rows)" for n, x in on_new.items()),
            ],
            line("Old camera, old bundle", self.old_bundle, old, on_old),
            line("Old camera, fitted again", again, old, on_old),
            line("New camera, old bundle", self.old_bundle, new, on_new),
            *(line(f"New camera, {name}", path, new, on_new) for name, path in remedies.items()),
        ]


def tables_of(material: Path, cache: Path) -> Tables:
    return {"drift": Deployment(material, cache).table}


if __name__ == "__main__":
    fill_page("docs/results/calibration.md", __doc__, tables_of)
