"""`nccr serve`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..detector.errors import InputError
from ..serving.options import ServeOptions
from ._console import print_json, say, warn
from ._options import JsonOption
from ._report import print_warnings

if TYPE_CHECKING:
    from ..serving.server import Running


def serve(
    bundles: Annotated[
        list[str],
        typer.Argument(
            metavar="[NAME=]BUNDLE...",
            help="Bundles to serve, each under its file name without the suffix, or NAME.",
        ),
    ],
    options: ServeOptions,
    cuda_graphs: Annotated[
        bool, typer.Option(help="Replay each run as one CUDA graph. It needs --device cuda.")
    ] = False,
    json: JsonOption = False,
) -> None:
    """Answer Triton and KServe clients over gRPC, and judge every input.

    Each option can also come from a variable: --metrics-port from NCCR_METRICS_PORT.
    """
    import asyncio

    from ..serving import server

    options = replace(options, runtime=replace(options.runtime, cuda_graphs=cuda_graphs))
    asyncio.run(
        server.serve(_named(bundles), options, lambda running: _announce(running, options, json))
    )


def _announce(running: "Running", options: ServeOptions, json: bool) -> None:
    from ..detector.detector import probe_of

    detectors = {name: model.bundle.detector for name, model in running.plane.models.items()}
    for name, detector in detectors.items():
        print_warnings(detector.report, about=name)
    if options.is_open_to_strangers:
        warn(
            f"Whoever can reach {running.grpc_address} may call it. "
            "To limit that, give --token-file or --tls-client-ca."
        )
    if json:
        ready = {"grpc": running.grpc_address, "metrics": running.metrics_url}
        providers = {name: probe_of(own).target.provider for name, own in detectors.items()}
        print_json({**ready, "models": list(detectors), "providers": providers}, indent=None)
        return
    behind = f", in front of {options.upstream}" if options.upstream else ""
    for name, detector in detectors.items():
        provider = probe_of(detector).target.provider
        say(f"Serving {name} in {options.mode} mode on {provider}{behind}.")
    say(f"gRPC: {running.grpc_address}{' (TLS)' if options.tls_cert else ''}")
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
