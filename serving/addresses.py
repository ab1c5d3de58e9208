"""Addresses and ports: parse them, format them and reserve them."""

import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_address
from typing import NamedTuple

from ..detector.errors import InputError

_UPSTREAM = re.compile(
    r"(?:(https?)://)?(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+))(?::([0-9]{1,5}))?(?(1)/?)", re.ASCII
)
_USUAL_PORTS = {"http": 80, "https": 443}


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class UpstreamAddress(NamedTuple):
    """Where a model server listens."""

    scheme: str
    """grpc, http or https."""
    host: str
    port: int

    @staticmethod
    def of(text: str) -> "UpstreamAddress":
        match = _UPSTREAM.fullmatch(text)
        scheme, port = (match[1] or "grpc", match[4]) if match else ("", "")
        number = int(port or _USUAL_PORTS.get(scheme, 0))
        if not match or not 0 < number < 2**16:
            raise InputError(
                "--upstream takes the HOST:PORT of a gRPC server, such as 127.0.0.1:9000, or the "
                f"address of an HTTP server, such as http://127.0.0.1:8080; got '{text}'"
            )
        return UpstreamAddress(scheme, match[2] or match[3], number)

    def __str__(self) -> str:
        address = join_address(self.host, self.port)
        return address if self.scheme == "grpc" else f"{self.scheme}://{address}"


class Ports(NamedTuple):
    """The ports that the sidecar answers on. None stands for a protocol that it does not serve."""

    grpc: int | None
    http: int | None


def cannot_listen(host: str, port: int, option: str) -> InputError:
    return InputError(
        f"cannot listen on {join_address(host, port)}: the port is in use or not allowed; "
        f"choose another {option}"
    )


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"


@contextmanager
def reserved_port(host: str, port: int, option: str) -> Iterator[int]:
    """Hold a port for several listeners to share, if nobody else listens there.

    A listener that shares its port would silently take half the calls of another sidecar's.
    """
    with ExitStack() as stack:
        try:
            family, kind, _, _, address = socket.getaddrinfo(host, port, 0, socket.SOCK_STREAM)[0]
            holder = stack.enter_context(socket.socket(family, kind))
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(address)
        except (OSError, UnicodeError) as error:
            raise cannot_listen(host, port, option) from error
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        yield holder.getsockname()[1]
