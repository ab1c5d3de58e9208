"""Why a request fails, as a status and a message that each front passes on to its client."""

from enum import Enum

from ..detector.errors import InputError

Status = Enum(
    "Status",
    "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS "
    "PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED "
    "INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED",
)
"""How a request ended. The names are gRPC's, and are the values of the metrics' `code` label."""

MAX_MESSAGE_CHARACTERS = 500
"""Messages quote names that the client chose, and travel in a header that must stay short."""


class StatusError(Exception):
    """A failure that the client is told of, and that is no fault of nccr's."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


class OverloadedError(StatusError):
    """There is no room for the request."""

    def __init__(self, message: str) -> None:
        super().__init__(Status.RESOURCE_EXHAUSTED, message)


class TooLargeError(StatusError):
    """The request could never be taken, so it must not be retried."""

    def __init__(self, what: str, limit: int) -> None:
        message = f"nccr: {what} is over the limit of {limit / 2**20:g} MiB (--max-message-mib)"
        super().__init__(Status.RESOURCE_EXHAUSTED, message)


class UnsupportedError(StatusError):
    """The request uses a part of the protocol that the sidecar lacks."""

    def __init__(self, message: str) -> None:
        super().__init__(Status.UNIMPLEMENTED, message)


class UpstreamError(StatusError):
    """The upstream's own status and message, which the client gets unchanged."""


class LostWorkerError(RuntimeError):
    """A worker process has ended, though it was not told to."""


def is_fault(error: BaseException) -> bool:
    """Whether nccr or the model failed, and not the request or the upstream."""
    return not isinstance(error, InputError | StatusError)


def status_of(error: Exception) -> tuple[Status, str]:
    """What the client is told. It never learns the details of a fault."""
    if isinstance(error, UpstreamError):
        return error.status, str(error)
    if isinstance(error, MemoryError):
        return Status.RESOURCE_EXHAUSTED, "nccr: the model's device ran out of memory"
    if is_fault(error):
        return Status.INTERNAL, "nccr: internal fault; the sidecar's log has the cause"
    status = error.status if isinstance(error, StatusError) else Status.INVALID_ARGUMENT
    return status, str(error)[:MAX_MESSAGE_CHARACTERS]
