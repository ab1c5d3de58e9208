"""`nccr evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from ..analysis.evaluation.options import EvaluateOptions
from ..detector.runtime.options import RuntimeOptions
from .common.console import fail, print_json, progress_bars, say
from .common.options import BundleArgument, JsonOption, data_argument
from .common.report import print_warnings
from .common.status import FOUND, Finding


def evaluate(
    bundle: BundleArgument,
    data: Annotated[Path, data_argument("Clean rows, new to the bundle")],
    *,
    folder: Annotated[
        Path | None,
        typer.Option("-o", metavar="DIR", help="Write index.html and report.json here."),
    ] = None,
    options: EvaluateOptions,
    runtime: RuntimeOptions,
    json: JsonOption = False,
) -> None:
    """Measure a bundle against attacks, an attacker who adapts, and harmless changes."""
    from ..analysis.evaluation.evaluate import evaluate
    from ..analysis.evaluation.gates import gates_of
    from ..analysis.evaluation.page import page_of
    from ..analysis.evaluation.report import EVALUATION, report_of
    from ..detector.detector import load_detector
    from ..toolkit.reports.folder import PAGE, OutputFolder
    from .common.evaluation import print_evaluation

    with OutputFolder(
        folder,
        EVALUATION,
        [bundle, data, options.attacker, options.baseline, *options.samples.values()],
    ) as output:
        detector = load_detector(bundle, runtime)
        with progress_bars(options.budget) as progress:
            found = evaluate(detector, data, options, runtime, progress)
        report = EVALUATION.versioned(report_of(found))
        report |= {"files": {"bundle": str(bundle), "data": str(data)}}
        report |= gates_of(report, options, found.baseline)
        try:
            if folder:
                page = page_of(found, report, bundle=bundle.name, data=data.name)
                output.write(report, page)
        finally:  # The work was long, so a full disk must not lose its result.
            if json:
                print_json(report)
            else:
                print_evaluation(report)
            print_warnings(report)
    if folder and not json:
        say(
            f"\nWrote {folder / PAGE}, and report.json beside it. "
            "The page shows some of your data, and attacks on it."
        )
    if failed := [gate["name"] for gate in report["gates"] if not gate["passed"]]:
        fail(f"the release does not pass {' or '.join(failed)}")
        raise Finding(FOUND)
