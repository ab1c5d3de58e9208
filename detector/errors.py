"""The one error that means "the caller can fix this"."""


class InputError(ValueError):
    """A model, data set, bundle or setting cannot be used. The message names cause and remedy."""
