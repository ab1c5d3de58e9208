"""A frozen picture encoder: the built-in one, or a user's ONNX file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from ...detector.errors import InputError
from ...detector.graph.load import load_model, opset_of
from ...detector.graph.weights import to_array
from . import dinov2

MAX_ENCODER_BYTES = 2**30
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
"""ImageNet's, by which every encoder's pictures are normalised."""
PHOTOGRAPH_SIDE = 96
"""A picture with sides of this many pixels or more counts as a photograph."""

_OPEN_SIDE, _LEAST_OPSET = 224, 11


@dataclass(frozen=True)
class Encoder:
    """A graph from normalised RGB pictures, channels first, to features."""

    name: str
    graph: onnx.ModelProto
    size: tuple[int, int]

    @staticmethod
    def named(name: str, side: int, *, eight_bit: bool = False) -> "Encoder":
        """`name` is the path of an ONNX file, or the built-in encoder's, which the rest shapes."""
        if name == dinov2.NAME:
            return Encoder(name, dinov2.dinov2(side, eight_bit=eight_bit), (side, side))
        if not (path := Path(name)).is_file():
            raise InputError(
                f"--encoder must be {dinov2.NAME}, none or an ONNX file; there is no file {name}"
            )
        model = load_model(path)
        if model.weights and len(model.weights) > MAX_ENCODER_BYTES:
            raise InputError(
                f"the encoder {name} has over {MAX_ENCODER_BYTES // 2**30} GiB of weights, "
                "which is the limit"
            )
        for tensor in model.proto.graph.initializer:
            tensor.CopyFrom(
                onnx.numpy_helper.from_array(to_array(tensor, model.weights), tensor.name)
            )
        taken = model.proto.graph.input
        sizes = [each.dim_value for each in taken[0].type.tensor_type.shape.dim]
        fits = len(taken) == 1 and len(sizes) == 4 and sizes[0] <= 0 and sizes[1] in (0, 3)
        if not fits or opset_of(model.proto) < _LEAST_OPSET:
            raise InputError(
                f"the encoder {name} must have one input, of shape [any number of rows, 3, height, "
                f"width], and opset {_LEAST_OPSET} or later"
            )
        height, width = (size if size > 0 else _OPEN_SIDE for size in sizes[2:])
        return Encoder(path.name, model.proto, (height, width))
