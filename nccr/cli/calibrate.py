"""`nccr calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from ..detector.outputs import require_target
from ._console import print_json, progress_bars, say
from ._options import (
    DATA_FORMS,
    BundleArgument,
    DeviceOption,
    JsonOption,
    SplitOption,
    ThreadsOption,
)
from ._report import print_report, print_warnings


def calibrate(
    bundle: BundleArgument,
    data: Annotated[Path, typer.Argument(metavar="DATA", help=f"Fresh clean rows: {DATA_FORMS}.")],
    target: Annotated[
        Path, typer.Option("-o", metavar="BUNDLE", help="The bundle to write; may be the same one.")
    ],
    fpr: Annotated[
        float | None, typer.Option(help="A new false-alarm rate. The bundle's own if left out.")
    ] = None,
    keep_outliers: Annotated[
        bool,
        typer.Option("--keep-outliers", help="Let rows that score like attacks set the threshold."),
    ] = False,
    split: SplitOption = None,
    threads: ThreadsOption = None,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Set a new threshold from fresh clean rows, without refitting."""
    from .. import load
    from ..detector.bundle.archive import BUNDLE
    from ..toolkit.data.splits import Selection
    from ..training.fitting.recalibrate import recalibrate

    require_target(target, BUNDLE, data)
    earlier = load(bundle, device=device, threads=threads)
    with progress_bars() as progress:
        detector = recalibrate(
            earlier, data, fpr, progress, Selection(split), keep_outliers=keep_outliers
        )
    detector.save(target)
    if json:
        print_json(detector.report)
    else:
        print_report(detector.report)
        say(f"Wrote {target}.")
    print_warnings(detector.report)
