"""Run one shard's rows through the probe and the encoder, here or on a Ray worker."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from ....detector.errors import InputError
from ....detector.probe.run import Probe, ProbePlan
from ....detector.runtime.session import GraphError
from ....detector.tensors import Array
from ....toolkit.data.dataset import Dataset
from .encoding import EncoderSession, pictures_of
from .vectors import Reduction, RowFeatures

_FEATURES_VERSION = 2
"""Raise it when features change their meaning, so that shards on disk are made anew."""


@dataclass(frozen=True)
class Shard:
    """The result of extracting the features of some rows."""

    key: str
    """A hash of the probe and of the rows' values. Empty if none of the rows can be read."""
    features: RowFeatures | None
    """None if no row can be read, or if a shard with this key is on disk already."""
    skipped: dict[str, str]
    """Why each file that could not be read was left out."""


class Extractor:
    """Reads rows and computes their features, unless a shard on disk has them already."""

    def __init__(
        self,
        data: Dataset,
        plan: ProbePlan,
        probe: Probe,
        reduction: Reduction,
        encoder: EncoderSession | None = None,
    ) -> None:
        self._data, self._probe, self._reduction, self._encoder = data, probe, reduction, encoder
        # The seed needs no place in the hash, since the noise was drawn from it.
        self._digest = hashlib.sha256(f"{_FEATURES_VERSION} ".encode() + plan.graph)
        self._digest.update(plan.weights or b"")
        self._digest.update(b"" if plan.noise is None else plan.noise.tobytes())
        self._digest.update(encoder.digest if encoder else b"")

    def __call__(self, rows: Array, known: Collection[str] = ()) -> Shard:
        data, digest = self._data, self._digest.copy()
        batches = list(data.scan(rows))
        for numbers, batch in batches:
            for array in (numbers, batch.x, *batch.others.values()):
                digest.update(np.ascontiguousarray(array).data)
        names = map(data.name, rows.tolist()) if data.skipped else ()
        skipped = {name: data.skipped[name] for name in names if name in data.skipped}
        key = digest.hexdigest()[:32] if batches else ""
        if not key or key in known:
            return Shard(key, None, skipped)
        parts = []
        for numbers, batch in batches:
            try:
                statistics = self._probe.read(batch)
            except GraphError as error:
                raise InputError(
                    f"the model cannot run on the batch that begins with row "
                    f"{data.name(int(numbers[0]))}; mend or drop such rows ({error})"
                ) from error
            if not (finite := statistics.finite).all():
                raise InputError(
                    f"the model computes NaN or infinity on row "
                    f"{data.name(int(numbers[finite.argmin()]))}; "
                    "check the data's scale, or drop such rows"
                )
            parts.append(self._reduction(numbers, batch.x, statistics))
        features = RowFeatures.join(parts)
        if self._encoder:
            pictures = pictures_of(data, self._reduction.view, features.rows)
            features = replace(features, embedding=self._encoder.embed(pictures))
        return Shard(key, features, skipped)
