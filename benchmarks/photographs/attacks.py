"""Attacks on a real-size model. They need no bundle, and are made once and cached."""

import zlib
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.photographs.subjects import PhotoSubject
from benchmarks.precision import quickened
from nccr.detector.batch import Batch
from nccr.detector.graph.load import load_model
from nccr.detector.runtime.options import RuntimeOptions
from nccr.detector.tensors import Array
from nccr.toolkit.attacks.base import Attack, Differentiable, seeded
from nccr.toolkit.attacks.suite import held_out_suite, smooth_suite, standard_suite
from nccr.toolkit.classifier import Classifier

EPSILON = 4 / 255
"""A transferred attack gets twice this, since it would seldom succeed otherwise."""

_STANDARD = ("FGSM 4/255", "PGD 2/255", "DeepFool")
_SOURCES, _MOST_TRIES, _BATCH = 200, 120, 8


@dataclass
class PhotoAttacks:
    """Each attack runs on rows that the model gets right, until it has `wanted` successes."""

    subject: PhotoSubject
    wanted: int = 40
    left_out: tuple[str, ...] = ()

    @cached_property
    def attacks(self) -> list[Attack]:
        domain = self.subject.domain
        stronger = held_out_suite(2 * EPSILON, domain, self._ask_surrogate)
        standard = standard_suite([EPSILON / 2, EPSILON], domain, values=1)
        attacks = [
            *held_out_suite(EPSILON, domain, None),
            *(attack for attack in stronger if attack.family == "Transfer"),
            *smooth_suite(EPSILON, domain),
            *(attack for attack in standard if attack.name in _STANDARD),
        ]
        return [attack for attack in attacks if attack.family not in self.left_out]

    def successes(self, attack: Attack) -> tuple[Array, int]:
        """The rows that fooled the model, as it takes them, and how many were tried."""
        found = self.subject.store.arrays(attack.name, partial(self._run, attack))
        return self.subject.domain.from_unit(found["pixels"] / 255), int(found["tried"])

    def _run(self, attack: Attack) -> dict[str, Array]:
        subject, model, fooled, tried = self.subject, self._model, list[Array](), 0
        if attack.family != "DeepFool":
            model = Differentiable(quickened(model.network), subject.domain)
        rng = np.random.default_rng(zlib.crc32(attack.name.encode()))
        right = rng.permutation(np.flatnonzero(self._predictions == subject.labels[:_SOURCES]))[
            :_MOST_TRIES
        ]
        with seeded(rng):
            for rows in np.array_split(right, len(right) // _BATCH):
                unit, labels = torch.tensor(subject.pixels[rows]), subject.labels[rows]
                moved = attack.method(model, unit, torch.tensor(labels)).detach().numpy()
                x, tried = subject.domain.from_unit(moved), tried + len(rows)
                fooled += list(subject.domain.to_unit(x)[self._classifier.predict(x) != labels])
                if len(fooled) >= self.wanted:
                    break
        pixels = np.rint(np.array(fooled) * 255).astype(np.uint8)
        return {"pixels": pixels, "tried": np.array(tried)}

    @cached_property
    def _predictions(self) -> Array:
        """Of the first judged photographs. The others are not attacked."""
        subject = self.subject
        x = subject.domain.from_unit(subject.pixels[:_SOURCES])
        return subject.store.arrays("answers", lambda: {"y": self._classifier.predict(x)})["y"]

    def _ask_surrogate(self, unit: Tensor, /, rows: Tensor | None = None) -> Tensor:
        return quickened(self._surrogate)(unit)

    @cached_property
    def _surrogate(self) -> nn.Module:
        return self.subject.surrogate()

    @cached_property
    def _classifier(self) -> Classifier:
        sample = Batch(self.subject.domain.from_unit(self.subject.pixels[:2]))
        return Classifier.analyse(load_model(self.subject.model), sample, RuntimeOptions("cpu", 1))

    @cached_property
    def _model(self) -> Differentiable:
        return self._classifier.differentiable(self.subject.domain)
