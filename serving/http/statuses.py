"""HTTP's status codes for the sidecar's statuses, and back."""

from ..errors import Status, TooLargeError

_CODES = {
    Status.INVALID_ARGUMENT: 400,
    Status.UNAUTHENTICATED: 401,
    Status.PERMISSION_DENIED: 403,
    Status.NOT_FOUND: 404,
    Status.FAILED_PRECONDITION: 422,
    Status.RESOURCE_EXHAUSTED: 429,
    Status.INTERNAL: 500,
    Status.UNIMPLEMENTED: 501,
    Status.UNAVAILABLE: 503,
    Status.DEADLINE_EXCEEDED: 504,
}
_STATUSES = {code: status for status, code in _CODES.items()}


def http_code(status: Status, error: Exception) -> int:
    return 413 if isinstance(error, TooLargeError) else _CODES.get(status, 500)


def status_of_code(code: int) -> Status:
    """What an upstream's error counts as."""
    return _STATUSES.get(code, Status.INVALID_ARGUMENT if code < 500 else Status.UNKNOWN)
