"""What a front gives the data plane, and what it gets back."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from ...detector.batch import Batch
from ...detector.tensors import Array, TensorSpec
from ..records import Caller


class RequestedOutput(NamedTuple):
    """An output that a client asks for by name."""

    name: str
    class_count: object = 0
    """The `classification` parameter as the client sent it. With 0 the tensor itself is wanted."""
    shared_memory: bool = False


class EncodedInputs(NamedTuple):
    """A request's inputs, of which the guarded one is still picture or sound files."""

    files: Sequence[bytes]
    others: Mapping[str, Array]


class UpstreamAnswer(NamedTuple):
    """The upstream's answer as arrays. An output that cannot be decoded has None for its values."""

    version: str
    outputs: Sequence[tuple[str, Array | None]]


class UpstreamCall(Protocol):
    """A request's way to the upstream. The front keeps the answer, and passes it to the client."""

    def replace_input(self, name: str, value: Array) -> None:
        """Put a tensor in the place of the files that it was decoded from."""

    def send(self, without: Collection[str] = ()) -> None:
        """Start the call, without asking for the named outputs."""

    async def receive(self) -> None:
        """Wait for the answer. Raises `UpstreamError` if the upstream gives an error."""

    def cancel(self) -> None:
        """Give the call up, unless it has ended."""

    def read(self) -> UpstreamAnswer:
        """Decode the answer that was received."""

    def replace_output(self, position: int, value: Array) -> None:
        """Overwrite the values of one of the answer's outputs."""


@dataclass(slots=True)
class InferenceRequest:
    """One inference request, in the terms that the Open Inference Protocol's transports share."""

    model: str
    read_inputs: Callable[[Sequence[TensorSpec]], Batch | EncodedInputs]
    """Decodes the tensors for a model with these inputs, once the request has been admitted."""
    version: str = ""
    id: str = ""
    outputs: Sequence[RequestedOutput] = ()
    in_sequence: bool = False
    size: int = 0
    """The bytes that it holds, which count towards the bound on open requests."""
    claimed_rows: int = 1
    """The rows that are counted as unscored if the tensors are never decoded."""
    caller: Caller = field(default_factory=Caller)
    upstream: UpstreamCall | None = None
    """A front gives this whenever the sidecar has an upstream."""
    is_bare_file: bool = False
    """Whether it came as a file alone, which no upstream would understand."""


class InferenceResponse(NamedTuple):
    """The answer to a request or, with an upstream, what is to be added to the upstream's."""

    outputs: dict[str, Array]
    parameters: dict[str, bool | str]
