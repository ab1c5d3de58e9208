"""Extract the shards on Ray Data's workers. They read the rows; features come back to be stored."""

import io
import json
import logging
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import ray
import ray.data

from ....detector.errors import InputError
from ....detector.preprocessing.options import Preprocessing
from ....detector.probe.run import Probe, ProbePlan
from ....detector.runtime.options import RuntimeOptions
from ....detector.tensors import Array, TensorSpec
from ....toolkit.data.dataset import open_dataset
from ....toolkit.data.readers.formats import Data
from ....toolkit.data.splits import Selection
from ....toolkit.progress import Progress
from ..probed_set import ProbedSet
from .encoding import Encoding
from .extraction import Extractor, Shard
from .ray_cluster import gpus_for, wait_for_a_worker
from .shards import Extract
from .vectors import Reduction, RowFeatures


@dataclass(frozen=True)
class _ExtractionJob:
    """All that a worker needs. It travels once, through Ray's object store."""

    given: Data
    length: int
    inputs: Sequence[TensorSpec]
    preprocessing: Preprocessing
    selection: Selection
    fewest_values: int
    plan: ProbePlan
    weights: Array | None
    reduction: Reduction
    encoding: Encoding
    runtime: RuntimeOptions
    shards: Sequence[Array]
    known: Collection[str]

    def extractor(self) -> Extractor:
        data = open_dataset(self.given, self.inputs, self.preprocessing, self.selection)
        if len(data) != self.length:
            raise InputError(f"it sees {len(data):,} rows, and the scan {self.length:,}")
        data.fewest_values = self.fewest_values
        plan = replace(self.plan, weights=None if self.weights is None else self.weights.data)
        probe, encoder = Probe(plan, self.runtime), self.encoding.session(self.runtime)
        return Extractor(data, plan, probe, self.reduction, encoder)


class _Worker:
    """A Ray actor, which opens the data and the probe once and then extracts shard after shard."""

    def __init__(self, held: "list[ray.ObjectRef[_ExtractionJob]]") -> None:
        self._job: _ExtractionJob = ray.get(held[0])
        self._extract: Extractor | None = None

    def __call__(self, item: dict[str, Any]) -> dict[str, Any]:
        """A refusal comes back as a value, which Ray neither retries nor wraps in a traceback."""
        number, file = int(item["number"]), io.BytesIO()
        try:
            self._extract = self._extract or self._job.extractor()
            shard = self._extract(self._job.shards[number], self._job.known)
        except InputError as error:
            return {"number": number, "notes": json.dumps({"error": str(error)}), "features": b""}
        if shard.features is not None:
            shard.features.save(file)
        notes = json.dumps({"key": shard.key, "skipped": shard.skipped})
        return {"number": number, "notes": notes, "features": file.getvalue()}


def ray_extraction(
    given: Data,
    selection: Selection,
    probed: ProbedSet,
    runtime: RuntimeOptions,
    progress: Progress,
) -> Extract:
    """Each worker takes one CPU, and with `--device cuda` one GPU."""
    data, weights = probed.data, probed.plan.weights
    gpus = gpus_for(runtime)
    if isinstance(given, str | os.PathLike):
        given, selection = Path(given).absolute(), selection.absolute()
    elif isinstance(given, Mapping):
        given = dict(given)

    def extract(shards: Sequence[Array], known: Collection[str]) -> Iterator[tuple[int, Shard]]:
        job = _ExtractionJob(
            given,
            len(data),
            data.inputs,
            data.preprocessing,
            selection,
            data.fewest_values,
            replace(probed.plan, weights=None),
            None if weights is None else np.frombuffer(weights, np.uint8),
            probed.reduction,
            probed.encoding,
            # Ray shows each worker one GPU, as number 0.
            RuntimeOptions(runtime.device.partition(":")[0] if gpus else "cpu", 1),
            shards,
            known,
        )
        wait_for_a_worker(gpus, progress)
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        items = ray.data.from_items(
            [{"number": number} for number in range(len(shards))], override_num_blocks=len(shards)
        )
        items.context.enable_progress_bars = False
        done = items.map(
            _Worker,
            fn_constructor_args=([ray.put(job)],),
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=len(shards)),
            num_cpus=1,
            num_gpus=gpus,
        )
        for item in done.iter_rows():
            if "error" in (notes := json.loads(item["notes"])):
                raise InputError(f"on a Ray worker: {notes['error']}")
            features = RowFeatures.load(io.BytesIO(item["features"])) if item["features"] else None
            yield int(item["number"]), Shard(notes["key"], features, notes["skipped"])

    return extract
