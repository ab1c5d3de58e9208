"""The options of `nccr serve`, and which of them go together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..detector.errors import InputError
from ..detector.options import FLAG, NAME, PATH, Options, Rule, number, one_of, option, whole
from ..detector.runtime.options import RuntimeOptions
from .addresses import is_loopback, split_address
from .limits import MESSAGES_HELD

_DAY = 86_400
_PORT, _WAIT, _DEADLINE = whole(0, 65_535), number(0, _DAY), number(0.001, _DAY)


def _model_names(given: Any) -> Any:
    return [name for text in given for name in text.split(",") if name]


@dataclass(frozen=True, kw_only=True)
class ServeOptions(Options):
    host: str = option("127.0.0.1", NAME, "The address to listen on.", "ADDRESS")
    port: int = option(8001, _PORT, "The gRPC port; 0 takes a free one.")
    metrics_host: str = option(
        "127.0.0.1", NAME, "The address of /metrics, which has no TLS or token.", "ADDRESS"
    )
    metrics_port: int = option(8002, _PORT, "The port of /metrics; 0 takes a free one.")
    upstream: str | None = option(
        None, NAME, "A model server that gives the answers, over gRPC.", "HOST:PORT"
    )
    upstream_ca: Path | None = option(
        None, PATH, "Reach the upstream over TLS, trusting this authority.", "PEM"
    )
    upstream_timeout: float = option(
        60, _DEADLINE, "The upstream's deadline, when the client sets none.", "SECONDS"
    )
    pass_through: Sequence[str] = option(
        (),
        Rule("a list of names", tuple[str, ...], "NAME").after(_model_names),
        "A model of the upstream's that needs no bundle; give it once for each. "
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
    probing: bool = option(
        True, FLAG, "Look for query attacks. Turn it off for video and the like."
    )
    quarantine: Path | None = option(None, PATH, "Keep flagged rows here, for nccr check.", "DIR")
    quarantine_mib: float = option(
        256, number(0.01, 4096), "The most to keep for each model.", "MIB"
    )
    quarantine_hours: float = option(168, number(0.001, 87_600), "How long to keep a row.", "HOURS")
    tls_cert: Path | None = option(None, PATH, "Serve gRPC over TLS with this chain.", "PEM")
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
    grace: float = option(20, _WAIT, "How long accepted calls get after SIGTERM.", "SECONDS")
    runtime: RuntimeOptions = field(default_factory=RuntimeOptions)

    def __post_init__(self) -> None:
        super().__post_init__()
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

    def _check_policy(self) -> None:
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
            ("--tls-cert", self.tls_cert, "--tls-key", self.tls_key),
            ("--tls-key", self.tls_key, "--tls-cert", self.tls_cert),
            ("--tls-client-ca", self.tls_client_ca, "--tls-cert", self.tls_cert),
            ("--upstream-ca", self.upstream_ca, "--upstream", self.upstream),
            ("--pass-through", self.pass_through, "--upstream", self.upstream),
        ):
            if given and not present:
                raise InputError(f"{flag} needs {needed} too")
        if self.port == self.metrics_port != 0 and self.metrics_host == self.host:
            raise InputError(f"--port and --metrics-port are both {self.port}; change one")
        for flag, address in (("--host", self.host), ("--metrics-host", self.metrics_host)):
            if not address:
                raise InputError(f"{flag} is empty; give an address, such as 127.0.0.1 or 0.0.0.0")
        if self.upstream is not None:
            host, port = split_address(self.upstream, "--upstream")
            if port == self.port and (is_loopback(host) or host in (self.host, "0.0.0.0", "::")):
                raise InputError(
                    f"--upstream {self.upstream} is the sidecar's own address; "
                    "give the sidecar or the model server another port"
                )
