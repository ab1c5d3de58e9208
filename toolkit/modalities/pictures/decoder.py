"""Read image files as a model's rows."""

from dataclasses import replace
from functools import cached_property
from typing import IO

from ....detector.errors import InputError
from ....detector.preprocessing.image_files import decode_image
from ....detector.preprocessing.levels import describe_levels, to_levels
from ....detector.preprocessing.options import Preprocessing
from ....detector.preprocessing.pictures import PictureForm
from ....detector.preprocessing.resizing import Framing
from ....detector.tensors import FREE, Array, TensorSpec
from ..base import Decoder, Sampler


class PictureDecoder(Decoder):
    """Where the model leaves the size open and none is given, it takes the files' own."""

    def __init__(self, spec: TensorSpec, preprocessing: Preprocessing, sample: Sampler) -> None:
        super().__init__(spec, preprocessing, sample)
        form = PictureForm.of(spec, preprocessing.size)
        if form is None:
            raise InputError(
                f"the model takes {spec.shape_text}, which is not the shape of a picture; "
                "give arrays, or --size if it takes flattened grey pixels"
            )
        if FREE in form.size:
            if len(self._sizes) > 1:
                raise InputError(
                    "the model leaves the size open and the images differ in size; "
                    "give the size that it was trained on, such as --size 224"
                )
            own = next(iter(self._sizes), (1, 1))
            height, width = (a if b == FREE else b for a, b in zip(own, form.size, strict=True))
            self.preprocessing = replace(preprocessing, size=(height, width))
            form = replace(form, size=(height, width))
        self._form = form

    @property
    def resizes(self) -> bool:
        return Framing.of(self.preprocessing).crop < 1 or bool(self._sizes - {self._form.size})

    def decode(self, file: IO[bytes], framing: Framing) -> Array:
        return self._form.pixels(decode_image(file), framing)

    def levels(self, raw: Array) -> Array:
        return to_levels(self.preprocessing, raw, 255, self.spec.dtype, self._form.axis)

    def describe(self) -> str:
        framing = Framing.of(self.preprocessing) if self.resizes else None
        levels = describe_levels(self.preprocessing, self.spec.dtype, sound=False)
        return f"{self._form.describe(framing, bgr=self.preprocessing.bgr)} {levels}"

    @cached_property
    def _sizes(self) -> set[tuple[int, int]]:
        return set(self.sample(lambda file: decode_image(file).size[::-1]))
