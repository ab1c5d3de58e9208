"""The options of `nccr serve`, and which of them go together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..detector.errors import InputError
from ..detector.runtime.session import RuntimeOptions
from .addresses import is_loopback, split_address
from .limits import MESSAGES_HELD

_DAY = 86_400


@dataclass(frozen=True, kw_only=True)
class ServeOptions:
    """Port 0 asks the system for a free one. Times are in seconds unless the name says not."""

    host: str = "127.0.0.1"
    port: int = 8001
    metrics_host: str = "127.0.0.1"
    metrics_port: int = 8002
    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    token_file: Path | None = None

    upstream: str | None = None
    upstream_ca: Path | None = None
    upstream_timeout: float = 60
    pass_through: Sequence[str] = ()

    mode: Literal["shadow", "enforce", "mask"] = "shadow"
    expose: Literal["none", "verdict", "scores"] = "verdict"
    on_error: Literal["open", "closed"] | None = None
    scoring_deadline: float | None = None
    scoring: Literal["before", "after"] = "before"
    sample: float = 1
    probing: bool = True

    quarantine: Path | None = None
    quarantine_mib: float = 256
    quarantine_hours: float = 168

    max_message_mib: int = 128
    reload_interval: float = 2
    grace: float = 20
    runtime: RuntimeOptions = field(default_factory=RuntimeOptions)

    def __post_init__(self) -> None:
        self._check_ranges()
        self._check_policy()
        self._check_network()

    @property
    def fails_open(self) -> bool:
        """Whether a request that cannot be scored is answered all the same."""
        return self.on_error == "open" if self.on_error else self.mode == "shadow"

    @property
    def deadline(self) -> float:
        """With an upstream the answer is ready elsewhere, so there is less reason to wait."""
        return self.scoring_deadline or (1 if self.upstream else 10)

    @property
    def held_bytes(self) -> int:
        return MESSAGES_HELD * self.max_message_mib * 2**20

    @property
    def is_open_to_strangers(self) -> bool:
        return not (is_loopback(self.host) or self.token_file or self.tls_client_ca)

    def _check_ranges(self) -> None:
        for option, value, least, most in (
            ("--sample", self.sample, 1e-6, 1),
            ("--scoring-deadline", self.scoring_deadline, 0.001, _DAY),
            ("--upstream-timeout", self.upstream_timeout, 0.001, _DAY),
            ("--reload-interval", self.reload_interval, 0, _DAY),
            ("--grace", self.grace, 0, _DAY),
            ("--quarantine-mib", self.quarantine_mib, 0.01, 4096),
            ("--quarantine-hours", self.quarantine_hours, 0.001, 87_600),
            ("--max-message-mib", self.max_message_mib, 1, 2047),
        ):
            if value is not None and not least <= value <= most:
                raise InputError(f"{option} must be from {least:g} to {most:g}, not {value:g}")

    def _check_policy(self) -> None:
        if self.sample == 1 and self.scoring == "before":
            return
        option = "--sample" if self.sample < 1 else "--scoring after"
        if self.mode != "shadow" or not self.fails_open:
            other = "--on-error closed" if self.mode == "shadow" else f"--mode {self.mode}"
            raise InputError(
                f"{option} answers requests without a verdict, which {other} forbids; "
                "drop one of the two"
            )

    def _check_network(self) -> None:
        for option, given, needed, present in (
            ("--tls-cert", self.tls_cert, "--tls-key", self.tls_key),
            ("--tls-key", self.tls_key, "--tls-cert", self.tls_cert),
            ("--tls-client-ca", self.tls_client_ca, "--tls-cert", self.tls_cert),
            ("--upstream-ca", self.upstream_ca, "--upstream", self.upstream),
            ("--pass-through", self.pass_through, "--upstream", self.upstream),
        ):
            if given and not present:
                raise InputError(f"{option} needs {needed} too")
        if self.port == self.metrics_port != 0 and self.metrics_host == self.host:
            raise InputError(f"--port and --metrics-port are both {self.port}; change one")
        for option, address in (("--host", self.host), ("--metrics-host", self.metrics_host)):
            if not address:
                raise InputError(
                    f"{option} is empty; give an address, such as 127.0.0.1 or 0.0.0.0"
                )
        if self.upstream is not None:
            host, port = split_address(self.upstream, "--upstream")
            if port == self.port and (is_loopback(host) or host in (self.host, "0.0.0.0", "::")):
                raise InputError(
                    f"--upstream {self.upstream} is the sidecar's own address; "
                    "give the sidecar or the model server another port"
                )
