"""A bundle that has been loaded and warmed."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...detector.batch import Batch
from ...detector.detector import Detector, blame_the_rows, bundle_of, check_rows, load_detector
from ...detector.errors import InputError
from ...detector.probe.model_spec import ModelSpec
from ...detector.probe.run import BareModel, Outputs
from ...detector.runtime.session import GraphError
from ..options import ServeOptions
from .agreement import spread_of

_ID_DIGITS = 12


@dataclass(frozen=True)
class Engine:
    detector: Detector
    bundle_id: str
    """How the file's SHA-256 begins."""
    bare: BareModel | None
    """Answers without a verdict, where there is no upstream to do that."""
    logit_spread: float
    """How far apart the model's logits lie, on the middle one of the bundle's test rows."""

    @staticmethod
    def load(path: Path, settings: ServeOptions) -> "Engine":
        try:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        detector = load_detector(path, settings.runtime)
        bundle = bundle_of(detector)
        plan, rows = bundle.probe, bundle.self_test.rows
        spread = float(np.median(spread_of(check_rows(detector, rows).logits)))
        bare = None
        if settings.fails_open and not settings.upstream:
            bare = BareModel(plan.model, plan.weights, plan.model_spec, settings.runtime)
            if plan.route.batched:
                bare.try_batches(rows)
            bare.warm(rows[:1])
        return Engine(detector, digest[:_ID_DIGITS], bare, spread)

    @property
    def model_spec(self) -> ModelSpec:
        return bundle_of(self.detector).probe.model_spec

    @property
    def signature(self) -> str:
        """All that clients depend on."""
        model_spec = self.model_spec
        inputs, outputs = (", ".join(map(str, s)) for s in (model_spec.inputs, model_spec.outputs))
        return (
            f"{inputs} to {outputs}, with {model_spec.classes} classes in {model_spec.class_output}"
        )

    def answer(self, batch: Batch) -> Outputs:
        assert self.bare
        try:
            return self.bare.run(batch)
        except GraphError as error:
            blame_the_rows(error, batch, self.model_spec)
            raise
