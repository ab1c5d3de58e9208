"""The options of `nccr serve`, and which of them go together."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

from ..detector.errors import InputError
from ..detector.options import FLAG, NAME, PATH, Options, Rule, number, one_of, option, whole
from ..detector.runtime.options import RuntimeOptions
from .addresses import Ports, UpstreamAddress, is_loopback
from .limits import MESSAGES_HELD

_DAY = 86_400
_PORT, _WAIT, _DEADLINE = whole(0, 65_535), number(0, _DAY), number(0.001, _DAY)


_SECRET_HEADERS = ("authorization", "proxy-authorization", "cookie")


def _split_at_commas(given: Any) -> Any:
    texts = [given] if isinstance(given, str) else given
    return [name for text in texts for name in text.split(",") if name or not text]


_NAMES = Rule("a list of names", tuple[str, ...], "NAME").after(_split_at_commas)


@dataclass(frozen=True, kw_only=True)
class ServeOptions(Options):
    host: str = option("127.0.0.1", NAME, "The address to listen on.", "ADDRESS")
    port: int = option(8001, _PORT, "The gRPC port; 0 takes a free one.")
    http_port: int | None = option(
        None, _PORT, "Also answer over HTTP, on this port; 0 takes a free one."
    )
    workers: int = option(
        1, whole(1, 256), "Processes that share the ports. Each loads every bundle. Linux only."
    )
    metrics_host: str = option(
        "127.0.0.1", NAME, "The address of /metrics, which has no TLS or token.", "ADDRESS"
    )
    metrics_port: int = option(8002, _PORT, "The port of /metrics; 0 takes a free one.")
    upstream: Sequence[str] = option(
        (),
        _NAMES,
        "A model server that gives the answers: HOST:PORT for gRPC, or http://HOST:PORT. "
        "Give it twice for both.",
        "ADDRESS",
        repeats=True,
    )
    upstream_ca: Path | None = option(
        None, PATH, "Reach the upstream over TLS, trusting this authority.", "PEM"
    )
    upstream_timeout: float = option(
        60,
        _DEADLINE,
        "The upstream's deadline for an inference, when the client sets none.",
        "SECONDS",
    )
    pass_through: Sequence[str] = option(
        (),
        _NAMES,
        "A model, gRPC service or path of the upstream's that needs no bundle; give it once for "
        "each. "
        "enforce and mask refuse every other name that has none.",
        repeats=True,
    )
    mode: str = option(
        "shadow",
        one_of(["shadow", "enforce", "mask"]),
        "shadow answers all; enforce refuses a request with a flagged row; "
        "mask blanks the flagged rows' outputs.",
    )
    expose: str = option(
        "verdict",
        one_of(["none", "verdict", "scores"]),
        "How much of the verdict clients see. Use none if they are strangers.",
    )
    on_error: str | None = option(
        None,
        one_of(["open", "closed"]),
        "Answer (open) or refuse (closed) a request that cannot be scored in time. "
        "[default: open in shadow mode, and closed in the others]",
    )
    scoring_deadline: float | None = option(
        None,
        _DEADLINE,
        "The longest wait for a verdict. [default: 1 with an upstream, else 10]",
        "SECONDS",
    )
    scoring: str = option(
        "before",
        one_of(["before", "after"]),
        "after answers first, so the verdict reaches only metrics and the log.",
    )
    sample: float = option(1, number(1e-6, 1), "Score only this share of the requests.", "SHARE")
    probing: bool = option(True, FLAG, "Look for query attacks. [default: on]")
    log_header: Sequence[str] = option(
        (), _NAMES, "A header to log with each flagged row; give it once for each.", repeats=True
    )
    quarantine: Path | None = option(None, PATH, "Keep flagged rows here, for nccr review.", "DIR")
    quarantine_mib: float = option(
        256,
        number(0.01, 4096),
        "The most to keep for each model; a sample gets as much again.",
        "MIB",
    )
    quarantine_hours: float = option(168, number(0.001, 87_600), "How long to keep a row.", "HOURS")
    keep_sample: float = option(
        0,
        number(0, 1, ", a share such as 0.01"),
        "Keep this share of all rows in the quarantine too, for nccr calibrate and nccr fit.",
        "SHARE",
    )
    tls_cert: Path | None = option(None, PATH, "Serve over TLS with this chain.", "PEM")
    tls_key: Path | None = option(None, PATH, "The certificate's private key.", "PEM")
    tls_client_ca: Path | None = option(
        None, PATH, "Require client certificates from this authority.", "PEM"
    )
    token_file: Path | None = option(
        None, PATH, "Require one of these bearer tokens, given one to a line."
    )
    max_message_mib: int = option(
        128,
        whole(1, 2047),
        "The largest request. Open requests may come to four times this.",
        "MIB",
    )
    reload_interval: float = option(
        2, _WAIT, "How often to look for changed files; 0 waits for SIGHUP.", "SECONDS"
    )
    connection_age: float = option(
        300,
        _WAIT,
        "Have clients reconnect after this long, so that new replicas get traffic; 0 never does.",
        "SECONDS",
    )
    grace: float = option(20, _WAIT, "How long accepted calls get after SIGTERM.", "SECONDS")
    runtime: RuntimeOptions = field(default_factory=RuntimeOptions)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_policy()
        self._check_network()
        self._check_upstreams()

    @cached_property
    def fails_open(self) -> bool:
        """Whether a request that cannot be scored is answered all the same."""
        return self.on_error == "open" if self.on_error else self.mode == "shadow"

    @cached_property
    def deadline(self) -> float:
        """With an upstream the answer is ready elsewhere, so there is less reason to wait."""
        return self.scoring_deadline or (1 if self.upstream else 10)

    @cached_property
    def message_bytes(self) -> int:
        return self.max_message_mib * 2**20

    @cached_property
    def held_bytes(self) -> int:
        return MESSAGES_HELD * self.message_bytes

    @property
    def grpc_upstream(self) -> UpstreamAddress | None:
        return next((a for a in map(UpstreamAddress.of, self.upstream) if a.scheme == "grpc"), None)

    @property
    def http_upstream(self) -> UpstreamAddress | None:
        return next((a for a in map(UpstreamAddress.of, self.upstream) if a.scheme != "grpc"), None)

    @property
    def ports(self) -> Ports:
        """In front of an upstream, the sidecar speaks only the protocols that lead to it."""
        return Ports(self.port if self.grpc_upstream or not self.upstream else None, self.http_port)

    @property
    def is_open_to_strangers(self) -> bool:
        return not (is_loopback(self.host) or self.token_file or self.tls_client_ca)

    def _check_policy(self) -> None:
        for name in self.log_header:
            if name.lower() in _SECRET_HEADERS:
                raise InputError(f"--log-header {name} would write clients' secrets to the log")
            if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
                raise InputError(f"--log-header takes a name such as x-tenant, not '{name}'")
        if self.sample == 1 and self.scoring == "before":
            return
        flag = "--sample" if self.sample < 1 else "--scoring after"
        if self.mode != "shadow" or not self.fails_open:
            other = "--on-error closed" if self.mode == "shadow" else f"--mode {self.mode}"
            raise InputError(
                f"{flag} answers requests without a verdict, which {other} forbids; "
                "drop one of the two"
            )

    def _check_network(self) -> None:
        for flag, given, needed, present in (
            ("--keep-sample", self.keep_sample, "--quarantine", self.quarantine),
            ("--tls-cert", self.tls_cert, "--tls-key", self.tls_key),
            ("--tls-key", self.tls_key, "--tls-cert", self.tls_cert),
            ("--tls-client-ca", self.tls_client_ca, "--tls-cert", self.tls_cert),
            ("--upstream-ca", self.upstream_ca, "--upstream", self.upstream),
            ("--pass-through", self.pass_through, "--upstream", self.upstream),
        ):
            if given and not present:
                raise InputError(f"{flag} needs {needed} too")
        for flag, address in (("--host", self.host), ("--metrics-host", self.metrics_host)):
            if not address:
                raise InputError(f"{flag} is empty; give an address, such as 127.0.0.1 or 0.0.0.0")
        ports = {"--port": self.ports.grpc, "--http-port": self.http_port}
        if self.metrics_host == self.host:
            ports["--metrics-port"] = self.metrics_port
        for first, second in combinations(ports, 2):
            if ports[first] and ports[first] == ports[second]:
                raise InputError(f"{first} and {second} are both {ports[first]}; change one")
        if self.workers > 1 and sys.platform != "linux":
            raise InputError("--workers needs Linux, which shares a port's connections among them")

    def _check_upstreams(self) -> None:
        found = [address for address in (self.grpc_upstream, self.http_upstream) if address]
        if len(found) < len(self.upstream):
            raise InputError("--upstream takes one gRPC address and one HTTP address at most")
        for address in found:
            is_here = is_loopback(address.host) or address.host in (self.host, "0.0.0.0", "::")
            if is_here and address.port in self.ports:
                raise InputError(
                    f"--upstream {address} is the sidecar's own address; "
                    "give the sidecar or the model server another port"
                )
            if self.upstream_ca and address.scheme == "http":
                raise InputError(f"--upstream-ca asks for TLS, so {address} must begin with https")
        if self.http_upstream and self.http_port is None:
            raise InputError(
                f"--upstream {self.http_upstream} is for HTTP clients, so give --http-port too; "
                "a gRPC server's address has no http://"
            )
        if self.upstream and self.http_port is not None and not self.http_upstream:
            raise InputError(
                "--http-port needs the model server's HTTP address too; "
                "add --upstream http://HOST:PORT"
            )
