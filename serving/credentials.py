"""Certificates and bearer tokens. Both are read again when their files change."""

import hmac
import os
import re
import ssl
import time
from pathlib import Path

import grpc

from ..detector.errors import InputError
from .errors import TokenError
from .expiry import expiry_of
from .file_watcher import Watched
from .monitoring.log import Log
from .records import Call

_LEAST_TOKEN_LENGTH = 16
_MAX_FILE_BYTES = 2**20


class Tokens:
    """One on each line of a file, so that an old and a new one can overlap."""

    def __init__(self, path: Path, log: Log) -> None:
        self._path, self._log, self._file = path, log, Watched(path)
        self._tokens = _read_tokens(path)
        self.is_stale = False

    def require(self, call: Call) -> None:
        scheme, _, token = (call.header("authorization") or "").partition(" ")
        given = token.strip().encode(errors="replace")
        if scheme.lower() != "bearer":
            raise TokenError("nccr: send the header 'authorization: Bearer TOKEN'")
        if not sum(hmac.compare_digest(given, known) for known in self._tokens):
            raise TokenError("nccr: the bearer token is wrong")

    def refresh(self, *, force: bool) -> None:
        if self._file.has_changed() or force:
            try:
                self._tokens, self.is_stale = _read_tokens(self._path), False
                self._log.say("info", "reloaded", f"read {self._path} again")
            except InputError as error:
                self._tokens, self.is_stale = self._still_listed(), True
                message = f"{len(self._tokens)} of the old tokens stay in use: {error}"
                self._log.say("error", "reload_failed", message)

    def _still_listed(self) -> list[bytes]:
        """A slip elsewhere in the file must not keep a token that was removed from it."""
        try:
            listed = {entry.encode() for entry in _entries(self._path)}
        except InputError:
            return self._tokens if os.path.lexists(self._path) else []
        return [token for token in self._tokens if token in listed]


class Certificates:
    """With `authority`, a client must show a certificate that it has signed."""

    def __init__(self, certificate: Path, key: Path, authority: Path | None, log: Log) -> None:
        self._certificate, self._key, self._authority, self._log = certificate, key, authority, log
        self._files = Watched(*filter(None, (certificate, key, authority)))
        self._fresh: list[grpc.ServerCertificateConfiguration] = []
        self._failed = False
        self._expiry: float | None = None
        self.credentials = grpc.dynamic_ssl_server_credentials(
            self._read(),
            lambda: self._fresh.pop() if self._fresh else None,  # type: ignore[arg-type,return-value]
            require_client_authentication=authority is not None,
        )

    @property
    def is_stale(self) -> bool:
        return self._failed or _has_passed(self._expiry)

    def refresh(self, *, force: bool) -> None:
        """New connections get the new certificate. Open ones go on."""
        if self._files.has_changed() or force:
            try:
                self._fresh[:], self._failed = [self._read()], False
                self._log.say("info", "reloaded", f"read {self._certificate} again")
            except InputError as error:
                self._failed = True
                self._log.say("error", "reload_failed", f"the old certificate stays: {error}")

    def _read(self) -> grpc.ServerCertificateConfiguration:
        """gRPC would only say that it cannot bind the port, so the pair is tried here first."""
        pair = _read(self._key), _read(self._certificate)
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self._certificate, self._key, password=lambda: b"")
        except OSError as error:
            raise InputError(
                f"{self._certificate} and {self._key} are not a PEM certificate and its "
                f"unencrypted key ({error})"
            ) from error
        if _has_passed(expiry := expiry_of(context, self._certificate)):
            raise InputError(f"the certificate in {self._certificate} has expired; renew it")
        authority = read_authority(self._authority) if self._authority else None
        self._expiry = expiry
        return grpc.ssl_server_certificate_configuration([pair], authority)


def read_authority(path: Path) -> bytes:
    content = _read(path)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError as error:
        raise InputError(f"{path} holds no PEM certificate ({error})") from error
    return content


def _has_passed(expiry: float | None) -> bool:
    return expiry is not None and expiry < time.time()


def _entries(path: Path) -> list[str]:
    """Each line of a token file, without its comment."""
    content = _read(path)
    wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))  # As PowerShell writes.
    lines = content.decode("utf-16" if wide else "utf-8-sig", "replace").splitlines()
    return [re.sub(r"(^|\s)#.*", "", line).strip() for line in lines]


def _read_tokens(path: Path) -> list[bytes]:
    tokens = []
    for number, token in enumerate(_entries(path), 1):
        if not token:
            continue
        if len(token) < _LEAST_TOKEN_LENGTH or not all("!" <= c <= "~" for c in token):
            raise InputError(
                f"line {number} of {path} is not a token, which has {_LEAST_TOKEN_LENGTH} or more "
                "ASCII characters and no spaces; make one with: openssl rand -hex 32"
            )
        tokens.append(token.encode())
    if not tokens:
        raise InputError(f"{path} holds no token; make one with: openssl rand -hex 32")
    return tokens


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(content) > _MAX_FILE_BYTES:
        raise InputError(f"{path} is over 1 MiB, too large for a key, certificate or token")
    return content
