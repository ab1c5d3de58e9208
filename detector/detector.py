"""A fitted detector, ready to check inputs."""

import os
from collections.abc import Callable, Iterable, Mapping
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np

from .batch import Batch
from .bundle.contents import Bundle
from .bundle.store import read_bundle, write_bundle
from .calibration import Scored
from .errors import InputError
from .preprocessing.columns import Frame, frame_inputs
from .probe.model_spec import ModelSpec
from .probe.run import Probe, statistic
from .result import Result
from .runtime.options import RuntimeOptions
from .runtime.session import GraphError
from .tensors import FREE, Array
from .verdict import BY_HEAD, SCORE, SCREENED, SECOND_CLASS, VERDICT, verdict_outputs

File = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
Rows = Array | File | Iterable[File]

Count = Callable[[int], None]
"""Is told how many rows got the second pass."""


class Detector:
    """Runs a model and judges its inputs. Get one from `nccr.load` or `nccr.fit`.

    It keeps no state between calls, so threads may share it.
    """

    def __init__(self, bundle: Bundle, runtime: RuntimeOptions) -> None:
        self._bundle = bundle
        scorer, spec = bundle.scorer, bundle.probe.model_spec
        self._model_spec, self._inputs = spec, spec.inputs
        self._probe = Probe(bundle.probe, runtime, partial(verdict_outputs, bundle, False))
        self._verdict = (*VERDICT, SECOND_CLASS) if bundle.probe.opinion else VERDICT
        self._screen, self._limit = None, 0.0
        if scorer.screen:
            self._screen = Probe(
                bundle.probe, runtime, partial(verdict_outputs, bundle, True), screen=True
            )
            self._limit = scorer.screen.limit
        self._reasons = np.array(scorer.reasons)
        output = next(each for each in spec.outputs if each.name == spec.class_output)
        self._output_has_scores = prod(output.row_shape) == spec.classes and (
            output.dtype.startswith("float") or output.dtype == spec.logits.dtype
        )

    @property
    def fpr(self) -> float:
        """The share of clean rows that it is calibrated to flag."""
        return self._bundle.calibration.fpr

    @property
    def report(self) -> dict[str, Any]:
        """What was measured when the threshold was set, as `nccr fit --json` prints it."""
        return deepcopy(self._bundle.report)

    def check(self, x: Rows | Mapping[str, Rows] | Frame) -> Result:
        """Run the model on a batch, given as the model takes it, and judge each row.

        In place of the array, give a picture or sound file, as a path, bytes or an open file, or a
        list of them. They get the preprocessing that the bundle stores.
        A model with several inputs takes a mapping from their names to arrays. A table may be a
        data frame, whose columns are matched by name.
        Raises `InputError` for a wrong shape or dtype, an empty batch, NaN or infinity, or a file
        that cannot be read.
        """
        guarded = self._inputs[0].name
        if isinstance(x, Frame):
            x = frame_inputs(x, self._inputs, self._bundle.preprocessing.get("columns", ()))
        elif not isinstance(x, Mapping):
            x = self._decoded(x)
        elif guarded in x:
            x = {**x, guarded: self._decoded(x[guarded])}
        return as_the_model_gives(check_rows(self, Batch.of(x, self._inputs)), self._model_spec)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the bundle atomically. It may replace only a bundle, whose mode it keeps."""
        write_bundle(self._bundle, Path(path))

    def _decoded(self, given: Rows) -> Any:
        """Files as an array. Anything else stays as it is, for `Batch.of` to judge."""
        if isinstance(given, np.ndarray) and given.dtype != object:
            return given
        is_one = isinstance(given, str | bytes | bytearray | memoryview) or hasattr(given, "read")
        many: Iterable[Any] = given if isinstance(given, Iterable) and not is_one else [given]
        files = [_as_path_or_bytes(each) for each in many]
        if not files or not all(isinstance(file, str | os.PathLike | bytes) for file in files):
            return given
        from .preprocessing.decoding import FileDecoder  # This loads Pillow.

        return FileDecoder(self._bundle).rows(files)

    def _check(self, batch: Batch, count: Count | None) -> Result:
        second_class = np.full(len(batch), -1)
        if self._screen:
            outputs, (logits, p_value, reason, score) = self._screen.run(batch, SCREENED)
            if doubted := [
                i for i, [first] in enumerate(score.tolist()) if not first <= self._limit
            ]:
                second = self._probe.compute(batch[np.array(doubted)], self._verdict)
                _, p_value[doubted], reason[doubted], *asked = second
                second_class[doubted] = asked[0] if asked else -1
        else:
            outputs, (logits, p_value, reason, *asked) = self._probe.run(batch, self._verdict)
            second_class = asked[0] if asked else second_class
        if count:
            count(len(doubted if self._screen else batch))
        # Where the client can take the argmax itself, the two must agree, ties included.
        scores = outputs[self._model_spec.class_output] if self._output_has_scores else logits
        flagged = p_value <= self._bundle.calibration.fpr
        prediction = scores.reshape(len(logits), -1).argmax(axis=1)
        columns = np.empty(len(logits), object)
        columns.fill(())
        if table := self._bundle.table:
            for row in np.flatnonzero(flagged):
                one = batch[row : row + 1]
                columns[row] = table.behind_flag(one, prediction[row], self._scores)
        return Result(
            outputs=outputs,
            prediction=prediction,
            logits=logits,
            flagged=flagged,
            p_value=p_value,
            reason=self._reasons[reason * flagged],
            second_opinion=second_class,
            columns=columns,
        )

    def _scores(self, batch: Batch) -> Array:
        """On a scale on which all classes have one threshold."""
        score, logits = self._probe.compute(batch, [SCORE, statistic("logits")])
        return self._bundle.calibration.comparable(Scored(score[:, 0], logits.argmax(axis=1)))


def _as_path_or_bytes(given: Any) -> Any:
    if isinstance(given, bytearray | memoryview):
        return bytes(given)
    # The text of a file that was not opened as bytes must not be taken for a path.
    return given.read() if hasattr(given, "read") and given.read(0) == b"" else given


def load_detector(path: Path, runtime: RuntimeOptions) -> Detector:
    bundle = read_bundle(path)
    rows = bundle.self_test.rows
    try:
        detector = Detector(bundle, runtime)
        graphs = [detector._probe]
        if detector._screen:
            graphs.append(detector._screen)
            detector._probe.warm(rows[:1], detector._verdict, answers=False)
        graphs[-1].warm(rows[:1], SCREENED if detector._screen else detector._verdict)
        scores = np.hstack([graph.compute(rows, [BY_HEAD])[0] for graph in graphs])
    except GraphError as error:
        raise InputError(
            f"this onnxruntime cannot run the model in {path}; install the version that it "
            f"was fitted with, or fit again ({error})"
        ) from error
    if not bundle.self_test.passes(scores):
        provider = detector._probe.target.provider
        raise InputError(
            f"{path} scores its test rows differently here ({provider}) than when it "
            "was fitted, so its thresholds would not hold; fit it again on this kind of machine"
        )
    return detector


# The rest of nccr reaches a detector's parts through functions, which keeps them out of the
# public class.


def check_rows(detector: Detector, batch: Batch, count: Count | None = None) -> Result:
    """`check` for a batch that is known to be valid. Every output has its rows first."""
    try:
        return detector._check(batch, count)
    except GraphError as error:
        blame_the_rows(error, batch, detector._model_spec)
        raise


def bundle_of(detector: Detector) -> Bundle:
    return detector._bundle


def probe_of(detector: Detector) -> Probe:
    return detector._probe


def with_screen_limit(detector: Detector, limit: float | None) -> Detector:
    """For timing: a fast detector that doubts the rows above `limit`, or that skips its screen."""
    variant = copy(detector)
    if limit is None:
        variant._screen = None
    else:
        variant._limit = limit
    return variant


def blame_the_rows(error: GraphError, batch: Batch, model_spec: ModelSpec) -> None:
    """Raise `InputError`, unless the rows are like those that the model has run before."""
    if "Unknown Category" in str(error):
        raise InputError("a row has a category that the model does not know") from error
    if batch.others or FREE in model_spec.input.row_shape:
        shapes = " and ".join(str(list(shape)) for shape in batch.form)
        raise InputError(
            f"the model cannot run on these rows, of shape {shapes}; they may be too short, "
            f"or its inputs may not agree ({error})"
        ) from error


def as_the_model_gives(result: Result, model_spec: ModelSpec) -> Result:
    """Move each output's rows back to where the model has them."""
    for spec in model_spec.outputs:
        if spec.axis != 0:
            moved = {spec.name: spec.from_rows(result.outputs[spec.name])}
            result = replace(result, outputs=result.outputs | moved)
    return result
