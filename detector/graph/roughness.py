"""Pass: measure how strongly a picture answers to a few small filters.

Leaves true: the graph has the output named here, in float32.
"""

import numpy as np

from ..tensors import TensorSpec
from .editor import GraphEditor
from .picture_filter import PictureFilter

ROUGHNESS = "nccr/roughness"
"""[rows, 2 * filters]: the logarithm of each one's mean square, then the mean of that logarithm.

Edges raise the first. Only what is spread over the whole picture, as an attack is, raises both.
"""

_FLOOR, _TINY = 1e-2, 1e-6
"""On clean pictures each filter's mean square is about 1."""


def append_roughness(editor: GraphEditor, spec: TensorSpec, bank: PictureFilter) -> None:
    """`spec` has its rows first. `bank` has one output channel for each filter."""

    def logarithm(tensor: str, floor: float) -> str:
        # The constant is first, since `take_noise` takes an Add's second input for a pattern.
        return editor.add("Log", editor.add("Add", editor.constant(np.array(floor, "f")), tensor))

    tensor = editor.cast(spec.name, spec.dtype, "float32")
    if not bank.channels_first:
        tensor = editor.add("Transpose", tensor, perm=[0, 3, 1, 2])
    weights = (editor.constant(part.astype("float32")) for part in (bank.kernel, bank.bias))
    answer = editor.add("Conv", tensor, *weights)
    square = editor.add("Mul", answer, answer)
    overall = logarithm(editor.mean(square, [2, 3]), _TINY)
    typical = editor.mean(logarithm(square, _FLOOR), [2, 3])
    editor.expose([editor.add("Concat", overall, typical, axis=1, name=ROUGHNESS)])
