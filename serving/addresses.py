"""Parse and format HOST:PORT addresses."""

import re
from contextlib import suppress
from ipaddress import ip_address

from ..detector.errors import InputError


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def split_address(address: str, option: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):([0-9]{1,5})", address, re.ASCII)
    if not match or not 0 < int(match[3]) < 2**16:
        raise InputError(
            f"{option} takes the HOST:PORT of a gRPC server, such as 127.0.0.1:9000; "
            f"got '{address}'"
        )
    return match[1] or match[2], int(match[3])


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"
