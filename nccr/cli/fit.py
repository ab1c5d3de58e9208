"""`nccr fit`."""

from pathlib import Path
from typing import Annotated

import typer

from ..detector.outputs import require_target
from ..detector.runtime.options import RuntimeOptions
from ..training.fitting.options import FitOptions
from .common.console import command_line, print_json, progress_bars, say
from .common.options import JsonOption, ModelArgument, data_argument
from .common.report import cost_text, print_report, print_warnings


def fit(
    model: ModelArgument,
    data: Annotated[Path, data_argument("Clean rows")],
    bundle: Annotated[Path, typer.Option("-o", metavar="BUNDLE", help="The bundle to write.")],
    options: FitOptions,
    runtime: RuntimeOptions,
    json: JsonOption = False,
) -> None:
    """Fit a detector to a model and clean data, and measure it on held-out rows."""
    from ..detector.bundle.archive import BUNDLE
    from ..training.fitting.fit import fit_detector

    require_target(bundle, BUNDLE, model, data)
    with progress_bars(options.budget) as progress:
        detector = fit_detector(model, data, options, runtime, progress)
    detector.save(bundle)
    report = detector.report
    if json:
        print_json(report)
    else:
        print_report(report)
        say(f"\nA request costs {cost_text(report['cost'])}.")
        say(f"Wrote {bundle}. Keep it secret. Serve it with:\n  {command_line('serve', bundle)}")
    print_warnings(report)
