"""Bearer tokens and TLS certificates. Both are read again when their files change."""

import hmac
import os
import re
import ssl
import time
from dataclasses import dataclass, field
from pathlib import Path

from cryptography import x509

from ..detector.errors import InputError
from .errors import Status, StatusError
from .file_watcher import FileWatcher
from .monitoring.log import Log
from .records import Caller

_MIN_TOKEN_LENGTH = 16
_MAX_FILE_BYTES = 2**20


class Tokens:
    """The accepted bearer tokens. Their file has one on each line, so old and new can overlap."""

    def __init__(self, path: Path, log: Log) -> None:
        self._path, self._log, self._watcher = path, log, FileWatcher(path)
        self._tokens = _read_tokens(path)
        self.is_stale = False

    def require(self, caller: Caller) -> None:
        scheme, _, token = caller.header("authorization").partition(" ")
        given = token.strip().encode(errors="replace")
        if scheme.lower() != "bearer":
            message = "nccr: send the header 'authorization: Bearer TOKEN'"
            raise StatusError(Status.UNAUTHENTICATED, message)
        # Unlike `any`, a sum takes the same time whichever token matches.
        if not sum(hmac.compare_digest(given, known) for known in self._tokens):
            raise StatusError(Status.UNAUTHENTICATED, "nccr: the bearer token is wrong")

    def reload(self, *, force: bool) -> None:
        if self._watcher.has_changed() or force:
            try:
                self._tokens, self.is_stale = _read_tokens(self._path), False
                self._log.write("info", "reloaded", f"read {self._path} again")
            except InputError as error:
                self._tokens, self.is_stale = self._still_listed(), True
                message = f"{len(self._tokens)} of the old tokens stay in use: {error}"
                self._log.write("error", "reload_failed", message)

    def _still_listed(self) -> list[bytes]:
        """A mistake elsewhere in the file must not keep a token that was removed from it."""
        try:
            listed = {line.encode() for line in _token_lines(self._path, errors="replace")}
        except InputError:
            return self._tokens if os.path.lexists(self._path) else []
        return [token for token in self._tokens if token in listed]


@dataclass(frozen=True)
class TlsFiles:
    """The PEM contents that a front needs to serve TLS."""

    key: bytes = field(repr=False)
    chain: bytes
    client_authority: bytes | None
    """If there is one, a client must show a certificate that it has signed."""
    expiry: float
    context: ssl.SSLContext
    """All of it, loaded for the HTTP front."""


class Certificates:
    """The server's TLS files. A front takes `current` for each new connection."""

    def __init__(self, certificate: Path, key: Path, authority: Path | None, log: Log) -> None:
        self._certificate, self._key, self._authority, self._log = certificate, key, authority, log
        self._watcher = FileWatcher(*filter(None, (certificate, key, authority)))
        self._failed = False
        self.current = self._read()

    @property
    def is_stale(self) -> bool:
        return self._failed or self.current.expiry < time.time()

    def reload(self, *, force: bool) -> None:
        if self._watcher.has_changed() or force:
            try:
                self.current, self._failed = self._read(), False
                self._log.write("info", "reloaded", f"read {self._certificate} again")
            except InputError as error:
                self._failed = True
                self._log.write("error", "reload_failed", f"the old certificate stays: {error}")

    def _read(self) -> TlsFiles:
        key, chain = _read(self._key), _read(self._certificate)
        try:
            # Of a key that does not match, gRPC would only say that it cannot bind the port.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self._certificate, self._key, password=lambda: b"")
            expiry = x509.load_pem_x509_certificate(chain).not_valid_after_utc.timestamp()
        except (OSError, ValueError, x509.InvalidVersion) as error:
            raise InputError(
                f"{self._certificate} and {self._key} are not a PEM certificate and its "
                f"unencrypted key ({error})"
            ) from error
        if expiry < time.time():
            raise InputError(f"the certificate in {self._certificate} has expired; renew it")
        authority = read_authority(self._authority) if self._authority else None
        if self._authority:
            context.load_verify_locations(self._authority)
            context.verify_mode = ssl.CERT_REQUIRED
        # A resumed session would outlive a change of the authority.
        context.options |= ssl.OP_NO_TICKET
        context.num_tickets = 0
        return TlsFiles(key, chain, authority, expiry, context)


def read_authority(path: Path) -> bytes:
    content = _read(path)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError as error:
        raise InputError(f"{path} holds no PEM certificate ({error})") from error
    return content


def _token_lines(path: Path, errors: str = "strict") -> list[str]:
    """Each line of a token file, without its comment."""
    try:
        text = _read(path).decode("utf-8-sig", errors)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text; save it as UTF-8 (in PowerShell, with -Encoding utf8)"
        ) from error
    return [re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines()]


def _read_tokens(path: Path) -> list[bytes]:
    lines = _token_lines(path)
    for number, token in enumerate(lines, 1):
        if token and (len(token) < _MIN_TOKEN_LENGTH or not re.fullmatch("[!-~]+", token)):
            raise InputError(
                f"line {number} of {path} is not a token, which has {_MIN_TOKEN_LENGTH} or more "
                "ASCII characters and no spaces, in a UTF-8 file; make one with: "
                "openssl rand -hex 32"
            )
    if not any(lines):
        raise InputError(f"{path} holds no token; make one with: openssl rand -hex 32")
    return [token.encode() for token in lines if token]


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(content) > _MAX_FILE_BYTES:
        raise InputError(f"{path} is over 1 MiB, too large for a key, certificate or token")
    return content
