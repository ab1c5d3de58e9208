"""`nccr serve`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..detector.errors import InputError
from ._console import print_json, say
from ._options import DeviceOption, JsonOption
from ._report import print_warnings


def serve(
    bundles: Annotated[
        list[str],
        typer.Argument(
            metavar="[NAME=]BUNDLE...",
            help="Bundles to serve, each under its file name without the suffix, or NAME.",
        ),
    ],
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The gRPC port; 0 takes a free one.")
    ] = 8001,
    metrics_port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port of /metrics; 0 takes a free one.")
    ] = 8002,
    mode: Annotated[
        Literal["shadow", "enforce"],
        typer.Option(help="shadow answers all; enforce refuses a request with a flagged row."),
    ] = "shadow",
    expose: Annotated[
        Literal["none", "verdict", "scores"],
        typer.Option(help="How much of the verdict clients see. Use none if they are strangers."),
    ] = "verdict",
    threads: Annotated[
        int | None, typer.Option(min=1, help="onnxruntime threads for each model.")
    ] = None,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Answer Triton and KServe clients over gRPC, and judge every input."""
    import asyncio

    from .. import load
    from ..detector.detector import probe_of
    from ..serving import server
    from ..serving.policy import Policy

    detectors = {
        name: load(path, device=device, threads=threads) for name, path in _named(bundles).items()
    }

    for name, detector in detectors.items():
        print_warnings(detector.report, about=name)

    def announce(bound: server.Endpoints) -> None:
        if json:
            ready = {"grpc": bound.grpc_address, "metrics": bound.metrics_url}
            print_json({**ready, "models": list(detectors)}, indent=None)
            return
        for name, detector in detectors.items():
            say(f"Serving {name} in {mode} mode on {probe_of(detector).provider}.")
        say(f"gRPC: {bound.grpc_address}\nMetrics: {bound.metrics_url}")
        sys.stdout.flush()

    wanted = server.Endpoints(host, port, metrics_port)
    asyncio.run(server.serve(detectors, Policy(mode, expose), wanted, announce))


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
