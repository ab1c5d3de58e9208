"""`nccr export`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..detector.outputs import require_target
from ..detector.runtime.options import RuntimeOptions
from .common.console import print_json, say
from .common.options import BundleArgument, JsonOption
from .common.report import print_warnings


def export(
    bundle: BundleArgument,
    *,
    model: Annotated[Path, typer.Option("-o", metavar="MODEL.onnx", help="The file to write.")],
    reason_codes: Annotated[
        bool, typer.Option(help="Give nccr_reason as a number, for a runtime without strings.")
    ] = False,
    json: JsonOption = False,
) -> None:
    """Write one ONNX model that gives the answers and the verdicts, for any runtime."""
    from ..detector.detector import load_detector
    from ..detector.export import writing

    require_target(model, writing.EXPORT, bundle)
    detector = load_detector(bundle, RuntimeOptions("cpu"))
    done = writing.export(detector, model, reason_codes=reason_codes)
    if json:
        print_json({"path": str(model), **asdict(done)})
    else:
        rows = "any number of rows" if done.takes_batches else "one row"
        say(f"Wrote {model}: {done.bytes / 1e6:,.1f} MB, opset {done.opset}, {rows} in a call.")
        say(f"Its outputs are {', '.join(done.outputs)}.")
        if reason_codes:
            codes = (
                f"{code} {reason or 'not flagged'}" for code, reason in enumerate(done.reasons)
            )
            say(f"The reasons are {', '.join(codes)}.")
        say("Keep it as secret as the bundle: whoever reads it can make attacks that pass.")
    print_warnings(detector.report, about=str(bundle))
