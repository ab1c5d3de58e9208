"""`nccr serve`."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..detector.errors import InputError
from ..serving.errors import LostWorkerError
from ..serving.options import ServeOptions
from .common.console import fail, print_json, say, warn
from .common.options import JsonOption
from .common.report import print_warnings
from .common.status import INTERNAL_FAULT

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
    """Answer Triton and KServe clients over gRPC or HTTP, and judge every input.

    Each option can also come from a variable: --metrics-port from NCCR_METRICS_PORT.
    """
    # NumPy's threads would only spin here. It reads this as it is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from ..serving import event_loop, server

    runtime = replace(options.runtime, cuda_graphs=cuda_graphs, spinning=False)
    options = replace(options, runtime=runtime)
    try:
        event_loop.run(
            server.serve(_named(bundles), options, lambda ready: _announce(ready, options, json))
        )
    except LostWorkerError as error:
        fail(str(error))
        sys.exit(INTERNAL_FAULT)


def _announce(running: "Running", options: ServeOptions, json: bool) -> None:
    for name, model in running.models.items():
        print_warnings(model.report, about=name)
    if options.is_open_to_strangers:
        addresses = " or ".join(filter(None, (running.grpc_address, running.http_url)))
        warn(
            f"Whoever can reach {addresses} may call it. "
            "To limit that, give --token-file or --tls-client-ca."
        )
    if json:
        ready = {"grpc": running.grpc_address, "http": running.http_url}
        ready["metrics"] = running.metrics_url
        providers = {name: model.provider for name, model in running.models.items()}
        print_json({**ready, "models": list(providers), "providers": providers}, indent=None)
        return
    behind = f", in front of {' and '.join(options.upstream)}" if options.upstream else ""
    workers = f", with {options.workers} workers" * (options.workers > 1)
    for name, model in running.models.items():
        say(f"Serving {name} in {options.mode} mode on {model.provider}{workers}{behind}.")
    if running.grpc_address:
        say(f"gRPC: {running.grpc_address}{' (TLS)' if options.tls_cert else ''}")
    else:
        say("gRPC: off, since --upstream names no gRPC server")
    if running.http_url:
        say(f"HTTP: {running.http_url}")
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
