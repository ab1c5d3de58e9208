"""Pass: put a small convolution between a picture and its noisy copies.

Leaves true: the result is float32, and has the input's shape and units.
"""

from dataclasses import dataclass

from ..tensors import Array, TensorSpec
from .editor import GraphEditor


@dataclass(frozen=True)
class PictureFilter:
    """Works on the model's own values. Beyond its edges a picture is taken to go on unchanged."""

    kernel: Array
    """[outputs, channels, side, side], with an odd side."""
    bias: Array
    channels_first: bool


def append_filter(editor: GraphEditor, spec: TensorSpec, filter: PictureFilter) -> str:
    """`spec` has its rows first."""
    tensor = editor.cast(spec.name, spec.dtype, "float32")
    if not filter.channels_first:
        tensor = editor.add("Transpose", tensor, perm=[0, 3, 1, 2])
    reach = filter.kernel.shape[-1] // 2
    padded = editor.add("Pad", tensor, pads=[0, 0, reach, reach] * 2, mode="edge")
    weights = (editor.constant(part.astype("float32")) for part in (filter.kernel, filter.bias))
    tensor = editor.add("Conv", padded, *weights)
    return tensor if filter.channels_first else editor.add("Transpose", tensor, perm=[0, 2, 3, 1])
