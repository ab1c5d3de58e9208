"""`nccr alerts`."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..detector.files import atomic_write
from ..detector.outputs import OutputKind, require_target
from .common.console import say


def alerts(
    target: Annotated[
        Path | None, typer.Option("-o", metavar="YAML", help="Write here, and not to stdout.")
    ] = None,
    latency: Annotated[
        float, typer.Option(metavar="SECONDS", help="The 99th percentile that is too slow.")
    ] = 1,
    runbook: Annotated[
        str, typer.Option(metavar="URL", help="Where your team reads docs/alerts.md.")
    ] = "docs/alerts.md",
    operator: Annotated[
        bool, typer.Option("--operator", help="Write a PrometheusRule for Kubernetes.")
    ] = False,
) -> None:
    """Write Prometheus rules for the sidecar. One file serves for every model."""
    from ..serving.monitoring.alerts.rule_file import HEADER, rule_file

    text = rule_file(latency=latency, runbook=runbook, operator=operator)
    if target is None:
        sys.stdout.write(text)
        return
    require_target(target, OutputKind.starting("a file of nccr alerts", re.escape(HEADER.encode())))
    with atomic_write(target, public=True) as file:
        file.write(text.encode())
    use = "Apply it with kubectl" if operator else "List it under rule_files in prometheus.yml"
    say(f"Wrote {target}. {use}.")
