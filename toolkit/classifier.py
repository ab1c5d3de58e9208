"""The one way in which nccr works with a user's model offline."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import onnx

from ..detector.batch import Batch
from ..detector.bundle.contents import Bundle
from ..detector.errors import NoGradientsError
from ..detector.graph.batch_axis import free_batch_axis
from ..detector.graph.editor import GraphEditor
from ..detector.graph.inputs import read_inputs
from ..detector.graph.load import Model
from ..detector.graph.noisy_copies import Perturbation
from ..detector.graph.reductions import Tap, append_means, rows_first
from ..detector.graph.symbols import append, concat
from ..detector.preprocessing.options import Preprocessing
from ..detector.probe.build import build_probe
from ..detector.probe.calls import GraphRunner
from ..detector.probe.model_spec import ModelSpec, analyse_model, model_warnings
from ..detector.probe.run import ProbePlan
from ..detector.probe.statistics import statistics_in_graph
from ..detector.runtime.options import RuntimeOptions
from ..detector.runtime.session import GraphError
from ..detector.tensors import FREE, Array, fit_to
from .data.categories import unknown_categories
from .data.dataset import Dataset, open_dataset
from .data.domain import Domain
from .data.labels import Labels, map_labels
from .data.masks import is_mask, with_masks
from .data.model_files import listed_classes
from .data.readers.formats import Data
from .data.splits import EVERY_ROW, Selection
from .extras import missing_packages

if TYPE_CHECKING:
    from .attacks.base import Differentiable
    from .autodiff.torch_graph import Feed

# How far the interpreter's logits may be from onnxruntime's, as shares of the largest logit. The
# first is loose enough for half precision. Integer kernels round and saturate in their own ways.
# An op that is wrong is off by far more than either.
_TOLERANCE, _QUANTISED_TOLERANCE = 0.02, 0.15
_LARGE_BYTES = 64 * 2**20


@dataclass(eq=False)
class Classifier:
    """An ONNX classifier: its graph, how data becomes its rows, its answers and its gradients.

    `open_classifier` makes one from a file and data.
    """

    model: Model
    model_spec: ModelSpec
    batched: bool
    """Whether it can take many rows in one call."""
    sample: Batch
    """A few rows that it takes, to verify rewritten graphs on."""
    runtime: RuntimeOptions
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    path: Path | None = None
    """Its file, unless it came out of a bundle or was trained by nccr."""

    @classmethod
    def analyse(
        cls,
        model: Model,
        sample: Batch,
        runtime: RuntimeOptions,
        *,
        output: str | None = None,
        every_layer: bool = False,
    ) -> Self:
        """Learn a model's layout from trial runs. With `every_layer`, it has a tap on each."""
        spec = analyse_model(model, sample, output=output, every_layer=every_layer)
        plan = build_probe(
            model, spec, Perturbation(np.zeros_like(sample.x[:1])), sample[:2], runtime
        )
        return cls(model, spec, plan.route.batched, sample, runtime)

    @classmethod
    def of_bundle(cls, bundle: Bundle, runtime: RuntimeOptions) -> Self:
        plan, preprocessing = bundle.probe, Preprocessing.from_json(bundle.preprocessing)
        model, rows = Model(onnx.load_from_string(plan.model), plan.weights), bundle.self_test.rows
        return cls(model, plan.model_spec, plan.route.batched, rows, runtime, preprocessing)

    @property
    def warnings(self) -> list[str]:
        return model_warnings(self.model, self.model_spec)

    @property
    def is_large(self) -> bool:
        """ResNet-50 is, and ResNet-18 is not."""
        return len(self.model.weights or b"") > _LARGE_BYTES

    @cached_property
    def listed_classes(self) -> list[str]:
        """The class names in the files beside the model, if there are any."""
        names = listed_classes(self.path, self.model) if self.path else []
        # A config.json that outlived a change of the last layer names other classes.
        return names if len(names) == self.model_spec.classes else []

    def open(
        self, given: Data, selection: Selection = EVERY_ROW, *, labels: bool = False
    ) -> Dataset:
        """Data as this model's rows."""
        inputs = read_inputs(self.model.proto)[0] if self.path else self.model_spec.inputs
        data = open_dataset(given, inputs, self.preprocessing, selection, labels=labels)
        data.fewest_values = self.fewest_values if data.modality else 0
        data.cautions += unknown_categories(self.model.proto.graph, data)
        return data

    def labels(self, data: Dataset, names: Sequence[str] = ()) -> Labels:
        """The data's labels as the model's classes. `names` are those that the user gave."""
        asked = names or self.model.class_names
        return map_labels(
            data.labels,
            len(data),
            self.model_spec.classes,
            asked,
            self.listed_classes,
            data.class_order,
        )

    def logits(self, rows: Batch | Array) -> Array:
        """[rows, classes], from a graph without taps, which can change quantised answers."""
        return self._untapped.run(_batch(rows), ["nccr/scores"])[0]

    def predict(self, rows: Batch | Array) -> Array:
        return np.asarray(self.logits(rows).argmax(axis=1))

    def neurons(self, rows: Batch | Array) -> tuple[Array, Array]:
        """The mean of each channel of each tap, as [rows, neurons], and the logits."""
        neurons, logits = self._tapped.run(_batch(rows), ["nccr/neurons", "nccr/scores"])
        return neurons, logits

    def probe(self, perturbation: Perturbation) -> ProbePlan:
        return build_probe(self.model, self.model_spec, perturbation, self.sample, self.runtime)

    def differentiable(
        self,
        domain: Domain,
        *,
        neurons: bool = False,
        graph: onnx.ModelProto | None = None,
        feed: "Feed | None" = None,
    ) -> "Differentiable":
        """The model in torch. It gives the logits, and with `neurons` those beside them.

        To train it, give a `graph` that lacks its weights, and a `feed` that supplies them.
        Raises `NoGradientsError`, which says why, if there are no gradients.
        """
        if problem := missing_packages("torch", "foolbox"):
            raise NoGradientsError(problem)
        from .autodiff.views import differentiate  # This imports torch.

        spec, logits = self.model_spec, self.logits(self.sample)
        seen = statistics_in_graph(spec, copies=False)
        quantised = any("Quantize" in node.op_type for node in self.model.proto.graph.node)
        tolerance = (_QUANTISED_TOLERANCE if quantised else _TOLERANCE) * np.abs(logits).max()
        graph = self._with_means(spec.taps if neurons else [spec.logits], graph).model
        output = concat(seen.logits, seen.activation) if neurons else seen.logits
        return differentiate(self, graph, output, domain, logits, atol=tolerance, feed=feed)

    def logits_graph(self, output: str, graph: onnx.ModelProto | None = None) -> GraphEditor:
        """The model's graph, or another like it, with the logits as its only output."""
        editor = self._with_means([self.model_spec.logits], graph)
        del editor.graph.output[:]
        append(editor, {output: statistics_in_graph(self.model_spec, copies=False).logits})
        return editor

    def _with_means(self, taps: Sequence[Tap], graph: onnx.ModelProto | None = None) -> GraphEditor:
        """The model's graph, or another like it, with the logits and these taps' channel means."""
        spec, graph = self.model_spec, graph or self.model.proto
        editor = GraphEditor(
            free_batch_axis(graph, spec.inputs, spec.batch) if self.batched else graph
        )
        tensors = {tap.name: rows_first(editor, tap) for tap in (*taps, spec.logits)}
        append_means(editor, taps, spec.logits, tensors)
        return editor

    @cached_property
    def fewest_values(self) -> int:
        """The size of the shortest row that it takes. 0 unless it leaves just its length open."""
        inputs, x = self.model_spec.inputs, self.sample.x[:1]
        declared = inputs[0].row_shape
        if declared.count(FREE) != 1 or not all(is_mask(spec.name) for spec in inputs[1:]):
            return 0
        longest = x.shape[1 + declared.index(FREE)]

        def takes(length: int) -> bool:
            row = fit_to(x, tuple(length if size == FREE else size for size in declared))
            try:
                return bool(np.isfinite(self.logits(with_masks(Batch(row), inputs))).all())
            except GraphError:
                return False

        return int(x.size // longest * bisect_left(range(longest), True, lo=1, key=takes))

    @cached_property
    def _tapped(self) -> GraphRunner:
        return self._runner(self.model_spec.taps)

    @cached_property
    def _untapped(self) -> GraphRunner:
        return self._runner([self.model_spec.logits])

    def _runner(self, taps: Sequence[Tap]) -> GraphRunner:
        editor, seen = self._with_means(taps), statistics_in_graph(self.model_spec, copies=False)
        append(editor, {"nccr/neurons": seen.activation, "nccr/scores": seen.logits})
        graph, weights = editor.model.SerializeToString(), self.model.weights
        return GraphRunner(graph, weights, self.model_spec, self.runtime, batched=self.batched)


def _batch(rows: Batch | Array) -> Batch:
    return rows if isinstance(rows, Batch) else Batch(rows)
