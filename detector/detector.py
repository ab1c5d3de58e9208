"""A fitted detector, ready to check inputs."""

import os
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from .batch import Batch
from .bundle.contents import Bundle
from .bundle.store import read_bundle, write_bundle
from .errors import InputError
from .probe.model_spec import ModelSpec
from .probe.run import Outputs, Probe
from .probe.statistics import CleanStatistics
from .result import Result, join
from .runtime.session import GraphError, RuntimeOptions
from .tensors import FREE, Array

_SCORED_TOGETHER = 64

Count = Callable[[int], None]
"""Is told how many rows got the second pass."""


def _uncounted(rows: int) -> None:
    """Nobody asked."""


class Detector:
    """Runs a model and judges its inputs. Get one from `nccr.load` or `nccr.fit`.

    It keeps no state between calls, so threads may share it.
    """

    def __init__(self, bundle: Bundle, probe: Probe) -> None:
        self._bundle = bundle
        self._probe = probe
        self._model_spec = model_spec = bundle.probe.model_spec
        output = next(spec for spec in model_spec.outputs if spec.name == model_spec.class_output)
        self._output_has_scores = prod(output.row_shape) == model_spec.classes and (
            output.dtype.startswith("float") or output.dtype == model_spec.logits.dtype
        )
        self._inputs = model_spec.inputs

    @property
    def fpr(self) -> float:
        """The share of clean rows that it is calibrated to flag."""
        return self._bundle.calibration.fpr

    @property
    def report(self) -> dict[str, Any]:
        """What was measured when the threshold was set, as `nccr fit --json` prints it."""
        return deepcopy(self._bundle.report)

    def check(self, x: Array | Mapping[str, Array]) -> Result:
        """Run the model on a batch, given as the model takes it, and judge each row.

        A model with several inputs takes a mapping from their names to arrays.
        Raises `InputError` for a wrong shape or dtype, an empty batch, NaN or infinity.
        """
        return as_the_model_gives(self._check(Batch.of(x, self._inputs)), self._model_spec)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the bundle atomically. It may replace only a bundle, whose mode it keeps."""
        write_bundle(self._bundle, Path(path))

    def _check(self, batch: Batch, count: Count = _uncounted) -> Result:
        judge = partial(self._screened if self._bundle.scorer.screen else self._probed, count)
        try:
            if len(batch) <= _SCORED_TOGETHER:
                return judge(batch)
            starts = range(0, len(batch), _SCORED_TOGETHER)
            return join([judge(batch[start : start + _SCORED_TOGETHER]) for start in starts])
        except GraphError as error:
            blame_the_rows(error, batch, self._model_spec)
            raise

    def _probed(self, count: Count, batch: Batch) -> Result:
        count(len(batch))
        outputs, statistics = self._probe.run(batch)
        return self._result(outputs, statistics, *self._bundle.scorer.score(statistics))

    def _screened(self, count: Count, batch: Batch) -> Result:
        scorer, (outputs, glance) = self._bundle.scorer, self._probe.glance(batch)
        assert scorer.screen
        scores, reasons = scorer.screen.score(glance, scorer.gate)
        if doubted := [row for row, score in enumerate(scores) if score > scorer.screen.limit]:
            count(len(doubted))
            second = scorer.score(self._probe.read(batch[np.array(doubted)]))
            for row, score, reason in zip(doubted, *second, strict=True):
                scores[row], reasons[row] = score, reason
        return self._result(outputs, glance, scores, reasons)

    def _result(
        self, outputs: Outputs, seen: CleanStatistics, score: list[float], reasons: list[str]
    ) -> Result:
        # Where the client can take the argmax itself, the two must agree, ties included.
        scores = outputs[self._model_spec.class_output] if self._output_has_scores else seen.logits
        prediction = scores.reshape(len(score), -1).argmax(axis=1)
        p_value = self._bundle.calibration.p_values(score, prediction.tolist())
        flagged = [p <= self.fpr for p in p_value.tolist()]
        return Result(
            outputs=outputs,
            prediction=prediction,
            logits=seen.logits,
            flagged=np.array(flagged),
            p_value=p_value,
            reason=np.array(
                [why if hit else "" for why, hit in zip(reasons, flagged, strict=True)]
            ),
        )


def load_detector(path: Path, runtime: RuntimeOptions) -> Detector:
    bundle = read_bundle(path)
    try:
        probe = Probe(bundle.probe, runtime)
        probe.warm(bundle.self_test.rows[:1])
        replayed = bundle.self_test.holds(probe, bundle.scorer)
    except GraphError as error:
        raise InputError(
            f"this onnxruntime cannot run the model in {path}; install the version that it "
            f"was fitted with, or fit again ({error})"
        ) from error
    if not replayed:
        raise InputError(
            f"{path} scores its test rows differently here ({probe.target.provider}) than when it "
            "was fitted, so its thresholds would not hold; fit it again on this kind of machine"
        )
    return Detector(bundle, probe)


def blame_the_rows(error: GraphError, batch: Batch, model_spec: ModelSpec) -> None:
    """Raise `InputError`, unless the rows are like those that the model has run before."""
    if batch.others or FREE in model_spec.input.row_shape:
        shapes = " and ".join(str(list(shape)) for shape in batch.form)
        raise InputError(
            f"the model cannot run on these rows, of shape {shapes}; they may be too short, "
            f"or its inputs may not agree ({error})"
        ) from error


def check_rows(detector: Detector, batch: Batch, count: Count = _uncounted) -> Result:
    """`check` for a batch that is known to be valid. Every output has its rows first."""
    return detector._check(batch, count)


def as_the_model_gives(result: Result, model_spec: ModelSpec) -> Result:
    """Move each output's rows back to where the model has them."""
    for spec in model_spec.outputs:
        if spec.axis != 0:
            moved = {spec.name: spec.from_rows(result.outputs[spec.name])}
            result = replace(result, outputs=result.outputs | moved)
    return result


def bundle_of(detector: Detector) -> Bundle:
    """For the rest of nccr. A function, so that it stays out of the public class."""
    return detector._bundle


def probe_of(detector: Detector) -> Probe:
    return detector._probe
