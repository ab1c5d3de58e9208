"""`nccr serve`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..detector.errors import InputError
from ._console import print_json, say, warn
from ._options import DeviceOption, JsonOption
from ._report import print_warnings

if TYPE_CHECKING:
    from ..serving.options import ServeOptions
    from ..serving.server import Running


def _option(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning)


def serve(
    bundles: Annotated[
        list[str],
        typer.Argument(
            metavar="[NAME=]BUNDLE...",
            help="Bundles to serve, each under its file name without the suffix, or NAME.",
        ),
    ],
    host: Annotated[str, _option("ADDRESS", "The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The gRPC port; 0 takes a free one.")
    ] = 8001,
    metrics_host: Annotated[
        str, _option("ADDRESS", "The address of /metrics, which has no TLS or token.")
    ] = "127.0.0.1",
    metrics_port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port of /metrics; 0 takes a free one.")
    ] = 8002,
    upstream: Annotated[
        str | None, _option("HOST:PORT", "A model server that gives the answers, over gRPC.")
    ] = None,
    upstream_ca: Annotated[
        Path | None, _option("PEM", "Reach the upstream over TLS, trusting this authority.")
    ] = None,
    upstream_timeout: Annotated[
        float, _option("SECONDS", "The upstream's deadline, when the client sets none.")
    ] = 60,
    pass_through: Annotated[
        list[str] | None,
        _option(
            "NAME",
            "A model of the upstream's that needs no bundle; give it once for each. "
            "enforce and mask refuse every other name that has none.",
        ),
    ] = None,
    mode: Annotated[
        Literal["shadow", "enforce", "mask"],
        typer.Option(
            help="shadow answers all; enforce refuses a request with a flagged row; "
            "mask blanks the flagged rows' outputs."
        ),
    ] = "shadow",
    expose: Annotated[
        Literal["none", "verdict", "scores"],
        typer.Option(help="How much of the verdict clients see. Use none if they are strangers."),
    ] = "verdict",
    on_error: Annotated[
        Literal["open", "closed"] | None,
        typer.Option(
            help="Answer (open) or refuse (closed) a request that cannot be scored in time. "
            "The default is open in shadow mode, and closed in the others."
        ),
    ] = None,
    scoring_deadline: Annotated[
        float | None,
        _option("SECONDS", "The longest wait for a verdict: 1 with an upstream, else 10."),
    ] = None,
    scoring: Annotated[
        Literal["before", "after"],
        typer.Option(help="after answers first, so the verdict reaches only metrics and the log."),
    ] = "before",
    sample: Annotated[float, _option("SHARE", "Score only this share of the requests.")] = 1,
    probing: Annotated[
        bool, typer.Option(help="Look for query attacks. Turn it off for video and the like.")
    ] = True,
    quarantine: Annotated[
        Path | None, _option("DIR", "Keep flagged rows here, for nccr check.")
    ] = None,
    quarantine_mib: Annotated[float, _option("MIB", "The most to keep for each model.")] = 256,
    quarantine_hours: Annotated[float, _option("HOURS", "How long to keep a row.")] = 168,
    tls_cert: Annotated[Path | None, _option("PEM", "Serve gRPC over TLS with this chain.")] = None,
    tls_key: Annotated[Path | None, _option("PEM", "The certificate's private key.")] = None,
    tls_client_ca: Annotated[
        Path | None, _option("PEM", "Require client certificates from this authority.")
    ] = None,
    token_file: Annotated[
        Path | None, _option("FILE", "Require one of these bearer tokens, given one to a line.")
    ] = None,
    max_message_mib: Annotated[
        int, _option("MIB", "The largest request. Open requests may come to four times this.")
    ] = 128,
    reload_interval: Annotated[
        float, _option("SECONDS", "How often to look for changed files; 0 waits for SIGHUP.")
    ] = 2,
    grace: Annotated[float, _option("SECONDS", "How long accepted calls get after SIGTERM.")] = 20,
    threads: Annotated[
        int | None, typer.Option(min=1, help="onnxruntime threads for each model.")
    ] = None,
    device: DeviceOption = "auto",
    cuda_graphs: Annotated[
        bool, typer.Option(help="Replay each run as one CUDA graph. It needs --device cuda.")
    ] = False,
    json: JsonOption = False,
) -> None:
    """Answer Triton and KServe clients over gRPC, and judge every input.

    Each option can also come from a variable: --metrics-port from NCCR_METRICS_PORT.
    """
    options = dict(locals())

    import asyncio
    from dataclasses import fields

    from ..detector.runtime.session import RuntimeOptions
    from ..serving import server
    from ..serving.options import ServeOptions

    options["pass_through"] = tuple(filter(None, ",".join(pass_through or ()).split(",")))
    options["runtime"] = RuntimeOptions(device, threads, cuda_graphs)
    settings = ServeOptions(**{field.name: options[field.name] for field in fields(ServeOptions)})
    asyncio.run(
        server.serve(_named(bundles), settings, lambda running: _announce(running, settings, json))
    )


def _announce(running: "Running", settings: "ServeOptions", json: bool) -> None:
    from ..detector.detector import probe_of

    detectors = {name: guard.slot.engine.detector for name, guard in running.guards.items()}
    for name, detector in detectors.items():
        print_warnings(detector.report, about=name)
    if settings.is_open_to_strangers:
        warn(
            f"Whoever can reach {running.grpc_address} may call it. "
            "To limit that, give --token-file or --tls-client-ca."
        )
    if json:
        ready = {"grpc": running.grpc_address, "metrics": running.metrics_url}
        providers = {name: probe_of(own).target.provider for name, own in detectors.items()}
        print_json({**ready, "models": list(detectors), "providers": providers}, indent=None)
        return
    behind = f", in front of {settings.upstream}" if settings.upstream else ""
    for name, detector in detectors.items():
        provider = probe_of(detector).target.provider
        say(f"Serving {name} in {settings.mode} mode on {provider}{behind}.")
    say(f"gRPC: {running.grpc_address}{' (TLS)' if settings.tls_cert else ''}")
    say(f"Metrics: {running.metrics_url}")
    sys.stdout.flush()


def _named(arguments: list[str]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for argument in arguments:
        name, equals, path = argument.partition("=")
        if not equals or Path(argument).is_file():
            name, path = Path(argument).stem, argument
        if not (name and path and name.isprintable()):
            raise InputError(f"'{argument}' needs a printable name and a file: NAME=BUNDLE")
        if name in paths:
            raise InputError(f"two bundles would be served as '{name}'; name them with NAME=BUNDLE")
        paths[name] = Path(path)
    return paths
