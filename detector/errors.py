"""The errors that mean "the caller can fix this"."""


class InputError(ValueError):
    """A model, data set, bundle or setting cannot be used. The message names cause and remedy."""


class OutOfMemoryError(MemoryError):
    """The device that runs a model is full. The message names the device and a remedy."""
