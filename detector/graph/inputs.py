"""Choose the input that is guarded, and read what each input takes."""

from dataclasses import replace

import onnx

from ..errors import InputError
from ..tensors import FREE, TensorSpec
from .columns import is_category, parts_of
from .index import PASS_THROUGH, RESHAPES, attributes

_NORMALISING = frozenset({"Add", "Div", "Mul", "Sub"})
_GUARDABLE_DTYPES = ("float32", "float16", "float64", "uint8", "int8", "int16")

_Dimension = onnx.TensorShapeProto.Dimension


def put_guarded_input_first(graph: onnx.GraphProto, wanted: str | None) -> None:
    """Reorder the inputs in place, and drop any weights that are listed among them."""
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    names = [value.name for value in inputs]
    if not inputs:
        raise InputError("the model has no input; export it again")
    if wanted is None:
        usable = [value for value in inputs if _why_not_guardable(graph, value) is None]
        usable = [value for value in usable if not is_category(graph, value.name)] or usable
        # Beside a batch of rows, an input with one axis gives each row's length or weight.
        batches = [value for value in usable if len(value.type.tensor_type.shape.dim) > 1]
        candidates = [value.name for value in batches or usable]
        if len(candidates) > 1:
            raise InputError(
                f"the model has several inputs that could be guarded ({', '.join(candidates)}); "
                "name the one that an attacker controls with --input"
            )
        wanted = (candidates or names)[0]
    elif wanted not in names:
        raise InputError(f"the model has no input '{wanted}'; choose from {', '.join(names)}")
    inputs.sort(key=lambda value: value.name != wanted)
    del graph.input[:]
    graph.input.extend(inputs)


def read_inputs(model: onnx.ModelProto) -> tuple[tuple[TensorSpec, ...], int | None]:
    """The inputs, the guarded one first, and the batch size if the model fixes it."""
    guarded, *others = model.graph.input
    if problem := _why_not_guardable(model.graph, guarded):
        raise InputError(problem)
    axis = _own_batch_axis(guarded, model.graph)
    batch = _Dimension(dim_value=1) if axis is None else guarded.type.tensor_type.shape.dim[axis]
    first = _with_channels(_spec(guarded, axis), model.graph)
    specs = (first, *(_spec(value, _batch_axis(value, batch)) for value in others))
    return specs, batch.dim_value if batch.dim_value > 0 else None


def _with_channels(spec: TensorSpec, graph: onnx.GraphProto) -> TensorSpec:
    """If the number of channels is declared open, take it from the first convolution's weights."""
    if spec.axis != 0 or FREE not in spec.row_shape:
        return spec
    weights = {tensor.name: tensor.dims for tensor in graph.initializer}
    # For each tensor that has the input's shape, which of the input's axes its own are.
    axes = {spec.name: list(range(len(spec.shape)))}
    for node in graph.node:
        if not node.input or not (order := axes.get(node.input[0])):
            continue
        if node.op_type in PASS_THROUGH | _NORMALISING:
            axes[node.output[0]] = order
        elif node.op_type == "Transpose" and len(attributes(node).get("perm", ())) == len(order):
            axes[node.output[0]] = [order[axis] for axis in attributes(node)["perm"]]
        elif node.op_type == "Conv" and len(weights.get(node.input[1], ())) == len(order):
            shape = list(spec.shape)
            if shape[order[1]] == FREE:
                shape[order[1]] = weights[node.input[1]][1] * attributes(node).get("group", 1)
            return replace(spec, row_shape=tuple(shape[1:]))
    return spec


def _why_not_guardable(graph: onnx.GraphProto, value: onnx.ValueInfoProto) -> str | None:
    dtype = _dtype(value)
    if dtype not in _GUARDABLE_DTYPES:
        return (
            f"input '{value.name}' is {dtype}: token ids, categories and text take no noise; "
            f"nccr needs one of {', '.join(_GUARDABLE_DTYPES)}"
        )
    if not value.type.tensor_type.shape.dim:
        return (
            f"input '{value.name}' declares no rows; export the model with an input "
            "of shape [batch, ...]"
        )
    # Keras gives an embedding its ids as floats.
    same = {value.name}
    for node in graph.node:
        if node.op_type in PASS_THROUGH | RESHAPES and node.input[0] in same:
            same.add(node.output[0])
        elif node.op_type == "Gather" and node.input[1] in same:
            return f"input '{value.name}' is looked up in a table: token ids take no noise"
    return None


def _own_batch_axis(value: onnx.ValueInfoProto, graph: onnx.GraphProto) -> int | None:
    """The guarded input's batch axis: the first, unless the outputs show it is time or no batch."""
    dims = list(value.type.tensor_type.shape.dim)
    shapes = [output.type.tensor_type.shape.dim for output in graph.output]
    output_batches = [shape[0] for shape in shapes if shape]
    if len(dims) == 1:
        return None
    if dims[0] in output_batches or dims[0].dim_value == 1 or not output_batches:
        return 0
    # Many exporters free the input's batch and leave a 1 on the output, or the other way round.
    fixed = dims[0].dim_value > 1
    if len(dims) == 3 and dims[1] in output_batches and (fixed or dims[1].dim_param):
        return 1
    return None if fixed and all(dim.dim_value > 0 for dim in output_batches) else 0


def _batch_axis(value: onnx.ValueInfoProto, batch: _Dimension) -> int | None:
    """Another input's batch axis, given the guarded input's `batch`."""
    dims = list(value.type.tensor_type.shape.dim)
    if batch.WhichOneof("value") and batch in dims[:1]:
        return 0
    # A recurrent state is [layers, batch, width].
    for axis in (0, 1) if len(dims) == 3 else (0,)[: len(dims)]:
        if dims[axis] == batch or dims[axis].dim_value <= 0:
            return axis
    return None


def _spec(value: onnx.ValueInfoProto, axis: int | None) -> TensorSpec:
    dtype = _dtype(value)
    if dtype == "not a tensor":
        raise InputError(f"input '{value.name}' is no tensor; export the model with tensor inputs")
    dims = enumerate(value.type.tensor_type.shape.dim)
    sizes = tuple(dim.dim_value if dim.dim_value > 0 else FREE for i, dim in dims if i != axis)
    return TensorSpec(value.name, dtype, sizes, axis, parts_of(value))


def _dtype(value: onnx.ValueInfoProto) -> str:
    element = value.type.tensor_type.elem_type
    return onnx.helper.tensor_dtype_to_np_dtype(element).name if element else "not a tensor"
