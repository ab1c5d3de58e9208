"""`nccr calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from ..detector.outputs import require_target
from ..detector.runtime.options import RuntimeOptions
from ..training.fitting.options import CalibrateOptions
from .common.console import print_json, progress_bars, say
from .common.options import BundleArgument, JsonOption, data_argument
from .common.report import print_report, print_warnings


def calibrate(
    bundle: BundleArgument,
    data: Annotated[Path, data_argument("Fresh clean rows")],
    target: Annotated[
        Path, typer.Option("-o", metavar="BUNDLE", help="The bundle to write; may be the same one.")
    ],
    options: CalibrateOptions,
    runtime: RuntimeOptions,
    json: JsonOption = False,
) -> None:
    """Set a new threshold from fresh clean rows, without refitting."""
    from ..detector.bundle.archive import BUNDLE
    from ..detector.detector import load_detector
    from ..training.fitting.recalibrate import recalibrate

    require_target(target, BUNDLE, data)
    earlier = load_detector(bundle, runtime)
    with progress_bars() as progress:
        detector = recalibrate(
            earlier,
            data,
            options.fpr,
            progress,
            options.selection,
            keep_outliers=options.keep_outliers,
        )
    detector.save(target)
    if json:
        print_json(detector.report)
    else:
        print_report(detector.report)
        say(f"Wrote {target}.")
    print_warnings(detector.report)
