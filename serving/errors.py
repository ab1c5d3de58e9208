"""Why a call is refused, and the one place where that becomes a status code."""

from grpc import StatusCode

from ..detector.errors import InputError


class UnknownModelError(Exception):
    """No such model or version is served."""


class FlaggedError(Exception):
    """The policy refuses a request that has a flagged row."""


class OverloadedError(Exception):
    """The queue is full."""


class UnsupportedError(Exception):
    """The request uses a part of the protocol that the sidecar lacks."""


CODES: dict[type[Exception], StatusCode] = {
    InputError: StatusCode.INVALID_ARGUMENT,
    UnknownModelError: StatusCode.NOT_FOUND,
    FlaggedError: StatusCode.FAILED_PRECONDITION,
    OverloadedError: StatusCode.RESOURCE_EXHAUSTED,
    UnsupportedError: StatusCode.UNIMPLEMENTED,
}

# Messages quote the client's names, and travel in a header that gRPC drops if it is long.
_MAX_MESSAGE_CHARACTERS = 500


def status_of(error: Exception) -> tuple[StatusCode, str]:
    code = CODES.get(type(error))
    if code is None:
        return StatusCode.INTERNAL, "nccr: internal fault; the sidecar's log has the cause"
    return code, str(error)[:_MAX_MESSAGE_CHARACTERS]
