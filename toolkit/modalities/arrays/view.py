"""See rows that have no channel axis as a grid of values."""

from math import prod

from ....detector.preprocessing.pictures import PictureForm
from ....detector.tensors import TensorSpec
from ..pictures.view import PictureView


class LineView(PictureView):
    """Flat rows, each laid out and described like a picture of one line."""

    is_picture = False


def grid_size(row_shape: tuple[int, ...]) -> tuple[int, int]:
    """A row's height and width. A flat row whose length is a square is taken for a grey picture."""
    form = PictureForm.of(TensorSpec("rows", "float32", row_shape), ())
    return form.size if form and form.channels == 1 else (prod(row_shape[:-1]), row_shape[-1])
