"""The errors that nccr raises on purpose."""


class InputError(ValueError):
    """A model, data set, bundle or setting cannot be used. The message names cause and remedy."""


class OutOfMemoryError(MemoryError):
    """The device that runs a model is full. The message names the device and a remedy."""


class UnreadableError(Exception):
    """One file cannot be decoded. The other files of its data set can still be used."""


class NoGradientsError(Exception):
    """A model's gradients cannot be had here. The message says why."""
