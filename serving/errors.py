"""Why a call is refused, and the one place where that becomes a status code."""

from grpc import StatusCode

from ..detector.errors import InputError


class UnknownModelError(Exception):
    """No such model or version is served."""


class FlaggedError(Exception):
    """The policy refuses a request that has a flagged row."""


class UnguardedError(Exception):
    """The policy refuses a request for a model that no bundle guards."""


class DisagreementError(Exception):
    """The upstream's answer is not that of the bundle's model, so the verdict does not cover it."""


class OverloadedError(Exception):
    """There is no room for the request."""


class LateError(Exception):
    """The verdict missed the scoring deadline."""


class UnsupportedError(Exception):
    """The request uses a part of the protocol that the sidecar lacks."""


class TokenError(Exception):
    """The bearer token is missing or wrong."""


class StoppingError(Exception):
    """The sidecar takes no more requests."""


class UpstreamError(Exception):
    """The upstream's own status, which the client gets as it is."""

    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


_CODES: dict[type[Exception], StatusCode] = {
    InputError: StatusCode.INVALID_ARGUMENT,
    UnknownModelError: StatusCode.NOT_FOUND,
    FlaggedError: StatusCode.FAILED_PRECONDITION,
    UnguardedError: StatusCode.PERMISSION_DENIED,
    DisagreementError: StatusCode.FAILED_PRECONDITION,
    OverloadedError: StatusCode.RESOURCE_EXHAUSTED,
    LateError: StatusCode.DEADLINE_EXCEEDED,
    UnsupportedError: StatusCode.UNIMPLEMENTED,
    TokenError: StatusCode.UNAUTHENTICATED,
    StoppingError: StatusCode.UNAVAILABLE,
}

# Messages quote the client's names, and travel in a header that gRPC drops if it is long.
_MAX_MESSAGE_CHARACTERS = 500


def is_fault(error: Exception) -> bool:
    """Whether nccr or the model failed, and not the request or the upstream."""
    return type(error) not in _CODES and not isinstance(error, UpstreamError)


def status_of(error: Exception) -> tuple[StatusCode, str]:
    if isinstance(error, UpstreamError):
        return error.code, str(error)
    if isinstance(error, MemoryError):
        return StatusCode.RESOURCE_EXHAUSTED, "nccr: the model's device ran out of memory"
    if is_fault(error):
        return StatusCode.INTERNAL, "nccr: internal fault; the sidecar's log has the cause"
    return _CODES[type(error)], str(error)[:_MAX_MESSAGE_CHARACTERS]
