"""Read sound files as a model's rows."""

from collections import Counter
from dataclasses import replace
from typing import IO

from ....detector.errors import InputError
from ....detector.preprocessing.levels import describe_levels, to_levels
from ....detector.preprocessing.options import Preprocessing
from ....detector.preprocessing.resizing import Framing
from ....detector.preprocessing.sound import SoundForm, decode_sound
from ....detector.tensors import FREE, Array, TensorSpec
from ..base import Decoder, Sampler


class SoundDecoder(Decoder):
    """Where no sample rate is given, it takes the files' commonest."""

    def __init__(self, spec: TensorSpec, preprocessing: Preprocessing, sample: Sampler) -> None:
        super().__init__(spec, preprocessing, sample)
        form = SoundForm.of(spec, preprocessing.size)
        if form is None:
            raise InputError(
                f"the model takes {spec.shape_text}, which is not the shape of a waveform; "
                "give arrays of its features, or export it with its front end"
            )
        self._form = form
        if preprocessing.sample_rate is None:
            rates = Counter(sample(lambda file: decode_sound(file, None)[1]))
            rate = rates.most_common(1)[0][0] if rates else None
            self.preprocessing = replace(preprocessing, sample_rate=rate)
            self.cautions.append(
                f"The model's sample rate was taken to be {rate} Hz, the files' commonest. "
                "If it is another, give --sample-rate."
            )

    def decode(self, file: IO[bytes], framing: Framing) -> Array:
        return self._form.samples(decode_sound(file, self.preprocessing.sample_rate)[0])

    def levels(self, raw: Array) -> Array:
        return to_levels(self.preprocessing, raw, 1, self.spec.dtype, None, sound=True)

    def describe(self) -> str:
        length = self._form.row_shape[self._form.time_axis]
        clips = "clips of any length" if length == FREE else f"{length:,} samples"
        levels = describe_levels(self.preprocessing, self.spec.dtype, sound=True)
        return f"{clips} at {self.preprocessing.sample_rate} Hz {levels}"
