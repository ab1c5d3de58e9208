"""Pass: join the inputs of a model that has one for each column of a table.

Leaves true: the graph's first input holds all the numeric columns side by side, in a type that
loses none of their values, and lists the inputs that it stands for. Categories keep their own.
"""

import json

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..tensors import TensorSpec
from .index import PASS_THROUGH, RESHAPES, attributes, reads

JOINED = "nccr/columns"

_PICKERS = frozenset({"ArrayFeatureExtractor", "Concat", "Gather", "Imputer", "Slice", "Split"})
_LOOKUPS = frozenset({"CategoryMapper", "Equal", "LabelEncoder", "OneHot", "OneHotEncoder"})


def join_columns(graph: onnx.GraphProto) -> None:
    """Change the graph in place, if it has several numeric inputs and each is one column."""
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    numeric = [v for v in inputs if _dtype(v).kind in "fiu" and not is_category(graph, v.name)]
    if len(numeric) < 2 or not all(map(_is_one_column, numeric)):
        return
    dtype = np.result_type(np.float32, *map(_dtype, numeric))
    joined = helper.make_tensor_value_info(
        JOINED, helper.np_dtype_to_tensor_dtype(dtype), [None, len(numeric)]
    )
    _dims(joined)[0].CopyFrom(_dims(numeric[0])[0])
    parts, nodes = [], []
    for place, value in enumerate(numeric):
        row_shape, picked = [1] * (len(_dims(value)) - 1), f"{JOINED}/{place}"
        parts.append([value.name, _dtype(value).name, row_shape])
        index = numpy_helper.from_array(np.full(row_shape, place, np.int64), f"{picked}/index")
        graph.initializer.append(index)
        nodes += [
            helper.make_node("Gather", [JOINED, index.name], [picked], axis=1),
            helper.make_node("Cast", [picked], [value.name], to=value.type.tensor_type.elem_type),
        ]
    joined.doc_string = json.dumps(parts)
    nodes += graph.node
    kept = [value for value in inputs if value not in numeric]
    del graph.node[:], graph.input[:]
    graph.node.extend(nodes)
    graph.input.extend([joined, *kept])


def parts_of(value: onnx.ValueInfoProto) -> tuple[TensorSpec, ...]:
    """The inputs that `join_columns` made this one of, if it did."""
    listed = json.loads(value.doc_string) if value.name == JOINED else []
    return tuple(TensorSpec(name, dtype, tuple(shape)) for name, dtype, shape in listed)


def is_category(graph: onnx.GraphProto, name: str) -> bool:
    """Whether the model looks this input's values up, and never calculates with them."""
    same, looked_up = {name}, False
    for node in graph.node:
        if same.isdisjoint(reads(node)) or node.op_type == "Shape":
            continue
        if node.op_type in _LOOKUPS or (node.op_type == "Gather" and node.input[1] in same):
            looked_up = True
        elif node.op_type in PASS_THROUGH | RESHAPES | _PICKERS:
            same.update(node.output)
        else:
            return False
    return looked_up


def listed_categories(graph: onnx.GraphProto, name: str) -> list[int | str]:
    """The values that the model looks this input up among, if it lists them."""
    # scikit-learn's exporter lays the categories side by side, and then picks each again.
    constants = {tensor.name: tensor for tensor in graph.initializer if not tensor.external_data}
    places = {name: 0}
    for node in graph.node:
        if not (own := [place for place, each in enumerate(node.input) if each in places]):
            continue
        place = places[node.input[own[0]]]
        if node.op_type in _LOOKUPS:
            lists = (v for k, v in attributes(node).items() if k.startswith(("cats_", "keys_")))
            return [each.decode() if isinstance(each, bytes) else each for each in next(lists, [])]
        if node.op_type == "Concat":
            place += own[0]
        elif node.op_type in ("ArrayFeatureExtractor", "Gather") and node.input[1] in constants:
            if place not in (picked := numpy_helper.to_array(constants[node.input[1]]).ravel()):
                continue
            place = picked.tolist().index(place)
        places[node.output[0]] = place
    return []


def _is_one_column(value: onnx.ValueInfoProto) -> bool:
    sizes = [dim.dim_value for dim in _dims(value)]
    return sizes[1:] == [1] or (len(sizes) == 1 and sizes[0] <= 1)


def _dims(value: onnx.ValueInfoProto) -> list[onnx.TensorShapeProto.Dimension]:
    return list(value.type.tensor_type.shape.dim)


def _dtype(value: onnx.ValueInfoProto) -> np.dtype[np.generic]:
    element = value.type.tensor_type.elem_type
    return helper.tensor_dtype_to_np_dtype(element) if element else np.dtype(object)
