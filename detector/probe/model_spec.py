"""Everything that must be known about a model before it is rewritten."""

from dataclasses import dataclass
from math import prod

from ..batch import Batch
from ..errors import InputError
from ..graph.index import GraphIndex
from ..graph.inputs import read_inputs
from ..graph.load import Model
from ..graph.logits import choose_output, find_logits, joins_heads
from ..graph.reductions import Tap
from ..graph.taps import find_taps
from ..runtime.session import GraphError
from ..tensors import FREE, Array, TensorSpec
from .shape_search import RowShapeError, ShapeSearch, has_a_score_row_each
from .tap_sizes import size_taps, spread
from .trial import Trial, Values, doubled, with_free_axes

_FEW_CLASSES = 20


@dataclass(frozen=True)
class ModelSpec:
    input: TensorSpec
    """The guarded input. A size is free only if the model was seen to take another."""
    batch: int
    """The rows that the untouched model takes in one call; 1 where it takes any number."""
    outputs: tuple[TensorSpec, ...]
    class_output: str
    logits: Tap
    taps: tuple[Tap, ...]
    other_inputs: tuple[TensorSpec, ...] = ()

    @property
    def inputs(self) -> tuple[TensorSpec, ...]:
        return (self.input, *self.other_inputs)

    @property
    def classes(self) -> int:
        return max(self.logits.channels, 2)

    @property
    def output_names(self) -> list[str]:
        return [spec.name for spec in self.outputs]


def analyse_model(
    model: Model, sample: Batch, *, output: str | None = None, every_layer: bool = False
) -> ModelSpec:
    """Run the passes that only read, and take the sizes from trial runs on `sample[0]`.

    With `every_layer`, no tap is left out, and all rows must have the sample's size.
    """
    inputs, fixed = read_inputs(model.proto)
    class_output, logits, axes = trace(model, output)
    outputs = [value.name for value in model.proto.graph.output]
    trial, row = Trial(model, inputs, [*outputs, logits, *axes]), sample[:1]
    seen = trial.attempt(row, fixed or 1)
    # Four axes are a segmenter's map, which a small enough picture would only disguise.
    if seen is None or not (
        seen[logits].ndim > 3 or has_a_score_row_each(seen[logits], fixed or 1)
    ):
        search = ShapeSearch(model, inputs, logits, fixed)
        if found := search.batch_for(row):
            fixed = found if found > 1 else fixed
        elif shape := search.shape_for(row):
            raise RowShapeError(row.x.shape[1:], shape)
        seen = _run_or_explain(trial, row, fixed or 1, inputs[0])
    batch = fixed or 1
    scores = _logits_tap(logits, seen[logits], batch, class_output)

    def takes_longer(free: list[int]) -> Values | None:
        values = trial.attempt(doubled(row, inputs, free), batch) if free else None
        return values if values and values[logits].shape == seen[logits].shape else None

    declared = [axis for axis, size in enumerate(inputs[0].row_shape) if size == FREE]
    free = [axis for axis in declared if not every_layer and takes_longer([axis])]
    longer = takes_longer(free)
    more = None if fixed else trial.attempt(row, 2)
    taps = size_taps(axes, seen, batch, more, longer) if longer else ()
    if not taps:
        free, longer, taps = [], None, size_taps(axes, seen, batch, more, None)
    return ModelSpec(
        input=with_free_axes(inputs[0], row.x.shape[1:], free),
        batch=batch,
        outputs=tuple(_output_spec(name, seen, batch, more, longer) for name in outputs),
        class_output=class_output,
        logits=scores,
        taps=taps if every_layer else spread(taps),
        other_inputs=inputs[1:],
    )


def _run_or_explain(trial: Trial, row: Batch, batch: int, guarded: TensorSpec) -> Values:
    try:
        return trial.run(row, batch)
    except GraphError as error:
        problem = f"onnxruntime cannot run the model on rows of shape {list(row.x.shape[1:])}"
        if FREE in guarded.row_shape:
            raise InputError(
                f"{problem}. The model declares its sizes open, but may take only the one that it "
                f"was trained at; give that with --size, or rows of that size ({error})"
            ) from error
        raise InputError(
            f"{problem}, though it declares that shape; export it again, and try the file in "
            f"onnxruntime alone ({error})"
        ) from error


def trace(model: Model, output: str | None) -> tuple[str, str, dict[str, int]]:
    """The class output, its logits and the possible taps. This refuses what has no neurons."""
    index = GraphIndex(model.proto.graph)
    class_output = choose_output(model.proto, output)
    logits = find_logits(index, class_output)
    return class_output, logits, find_taps(index, logits)


def model_warnings(model: Model, model_spec: ModelSpec) -> list[str]:
    """On what might not be a classifier, though its shapes would suit one."""
    index, output = GraphIndex(model.proto.graph), f"Output '{model_spec.class_output}'"
    logits = model_spec.logits
    if joins_heads(index, logits.name):
        return [
            f"{output} joins separate heads, and nccr reads its columns as rival classes. "
            "If they are not, export each head as an output and pick one with --output."
        ]
    if logits.channels == 1 and not any(
        "Sigmoid" in n.op_type for n in index.upstream(model_spec.class_output)[-8:]
    ):
        return [
            f"{output} is one raw score, and nccr reads it as class 1 above 0 and class 0 below. "
            "If the model is a regressor, nccr cannot guard it."
        ]
    if logits.channels == prod(model_spec.input.row_shape) > _FEW_CLASSES:
        return [f"{output} is as large as the input. nccr cannot guard an autoencoder."]
    return []


def _output_spec(
    name: str, seen: Values, batch: int, more: Values | None, longer: Values | None
) -> TensorSpec:
    shape = seen[name].shape
    if more is None:
        axes = [axis for axis, size in enumerate(shape[:2]) if size == batch]
    elif more[name].ndim == len(shape):
        axes = [axis for axis, size in enumerate(shape) if (size, more[name].shape[axis]) == (1, 2)]
    else:
        axes = []
    if not axes and batch > 1:
        raise InputError(
            f"output '{name}' has shape {list(shape)} for a batch of {batch}; export the model "
            "with the batch as the first axis of its input and of every output"
        )
    axis = axes[0] if axes else None
    other = longer[name].shape if longer and longer[name].ndim == len(shape) else shape
    sizes = (
        n if n == m else FREE
        for i, (n, m) in enumerate(zip(shape, other, strict=True))
        if i != axis
    )
    return TensorSpec(name, seen[name].dtype.name, tuple(sizes), axis)


def _logits_tap(name: str, value: Array, batch: int, output: str) -> Tap:
    width = value.size // batch
    quantised = value.dtype.name in ("int8", "uint8") and width > 1
    if not (value.dtype.kind == "f" or quantised) or width not in (1, *value.shape):
        raise InputError(
            f"output '{output}' comes from a {value.dtype} tensor of shape {list(value.shape)}, "
            "not from one score for each class; nccr guards classifiers only"
        )
    if width * batch != value.size:
        raise InputError(
            f"output '{output}' has shape {list(value.shape)} for {batch} rows; export the model "
            "with the batch as the first axis of its input"
        )
    return Tap(name, value.dtype.name, 1, width, 1)
