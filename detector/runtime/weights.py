"""Hand onnxruntime the weights that a large model keeps beside its graph."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import onnxruntime

from ..errors import InputError
from ..graph.weights import LOCATION

IN_MEMORY_BYTES = 2**31 - 1
"""onnxruntime takes no larger tensor from memory, though it does from a file."""


@contextmanager
def offered(weights: memoryview | None, options: onnxruntime.SessionOptions) -> Iterator[None]:
    """A session that is made with `options` inside the block finds the weights."""
    if weights is None:
        yield
    elif len(weights) <= IN_MEMORY_BYTES:
        options.add_external_initializers_from_files_in_memory(
            [LOCATION], [weights], [len(weights)]
        )
        yield
    else:
        # The session maps the file, which lasts for as long as the map does.
        with tempfile.TemporaryDirectory(prefix="nccr-", ignore_cleanup_errors=True) as folder:
            try:
                (Path(folder) / LOCATION).write_bytes(weights)
            except OSError as error:
                raise InputError(
                    f"a model over 2 GiB needs room for its weights in {tempfile.gettempdir()} "
                    f"({error.strerror}); set TMPDIR to another folder"
                ) from error
            options.add_session_config_entry(
                "session.model_external_initializers_file_folder_path", folder
            )
            yield
