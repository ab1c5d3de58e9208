"""A model past the 2 GiB at which an ONNX file ends, with one tensor that is past it too."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper

_WIDTH = 23_552


def write_oversize(side: int, path: Path) -> None:
    """An untrained MLP on pictures of `side` pixels. Its weights are written a row at a time."""
    rng = np.random.default_rng(0)
    shapes = [(side**2, _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, 10)]
    nodes, weights = [helper.make_node("Flatten", ["image"], ["input_0"])], []
    with path.with_suffix(".data").open("wb") as file:
        for layer, (inputs, outputs) in enumerate(shapes):
            place = {"location": Path(file.name).name, "offset": file.tell()}
            for _ in range(inputs):
                row = (rng.random(outputs, np.float32) - 0.5) * (5 / inputs**0.5)
                file.write(row.tobytes())
            weight = onnx.TensorProto(
                name=f"weight_{layer}",
                dims=[inputs, outputs],
                data_type=onnx.TensorProto.FLOAT,
                data_location=onnx.TensorProto.EXTERNAL,
            )
            for key, value in (place | {"length": 4 * inputs * outputs}).items():
                weight.external_data.add(key=key, value=str(value))
            weights.append(weight)
            nodes += [
                helper.make_node("MatMul", [f"input_{layer}", weight.name], [f"sum_{layer}"]),
                helper.make_node("Relu", [f"sum_{layer}"], [f"input_{layer + 1}"]),
            ]
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["n", 1, side, side])
    logits = helper.make_tensor_value_info("sum_2", onnx.TensorProto.FLOAT, ["n", 10])
    graph = helper.make_graph(nodes[:-1], "oversize", [image], [logits], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    path.write_bytes(model.SerializeToString())
