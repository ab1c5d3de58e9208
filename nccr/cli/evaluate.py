"""`nccr evaluate`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ..detector.errors import InputError
from ._console import print_json, progress_bars, say
from ._options import (
    DATA_FORMS,
    BundleArgument,
    DeviceOption,
    JsonOption,
    LabelsOption,
    SplitOption,
    ThreadsOption,
    parse_numbers,
)
from ._report import print_warnings


def evaluate(
    bundle: BundleArgument,
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help=f"Clean rows, new to the bundle: {DATA_FORMS}.")
    ],
    folder: Annotated[
        Path | None,
        typer.Option("-o", metavar="DIR", help="Write index.html and report.json here."),
    ] = None,
    samples: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]DATA",
            help="Your own attacked or triggered rows, with their true labels. May be repeated.",
        ),
    ] = None,
    attacks: Annotated[
        str,
        typer.Option(
            metavar="NAMES",
            help="all, none, or some of fgsm, pgd, deepfool, jsma, cw, square, hopskipjump, "
            "fakebob and adaptive, with commas between.",
        ),
    ] = "all",
    epsilon: Annotated[
        str,
        typer.Option(metavar="SIZES", help="Budgets, such as 2/255,8/255. Else as at fit."),
    ] = "",
    attacker: Annotated[
        Path | None,
        typer.Option(
            metavar="BUNDLE",
            help="A second bundle of the same model, as the attacker's own. Else one is fitted.",
        ),
    ] = None,
    budget: Annotated[
        float, typer.Option(metavar="MINUTES", help="About how long it may take at most.")
    ] = 30,
    classes: Annotated[
        str,
        typer.Option(
            metavar="NAMES|FILE", help="Class names in the model's order. Else as at fit."
        ),
    ] = "",
    split: SplitOption = None,
    labels: LabelsOption = None,
    seed: Annotated[int, typer.Option(help="Draws the rows and the attacks.")] = 0,
    threads: ThreadsOption = None,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Measure a bundle against attacks, an attacker who adapts, and harmless changes."""
    named = _named(samples or [])
    if threads:  # torch and NumPy read this as they are imported.
        os.environ["OMP_NUM_THREADS"] = str(threads)
    from ..analysis.evaluation.evaluate import evaluate
    from ..analysis.evaluation.folder import EVALUATION
    from ..analysis.evaluation.options import EvaluateOptions
    from ..analysis.evaluation.page import page_of
    from ..analysis.evaluation.report import report_of
    from ..detector.detector import load_detector
    from ..detector.runtime.session import RuntimeOptions
    from ..toolkit.data.class_names import read_class_names
    from ..toolkit.data.splits import Selection
    from ..toolkit.reports.folder import PAGE, OutputFolder
    from ._evaluation import print_evaluation

    names = [name.strip() for name in attacks.lower().split(",")]
    options = EvaluateOptions(
        attacks=None if names == ["all"] else () if names == ["none"] else names,
        epsilon=parse_numbers("--epsilon", epsilon, "2/255,8/255"),
        budget=budget,
        seed=seed,
        classes=read_class_names(classes),
        samples=named,
        attacker=attacker,
        selection=Selection(split, labels),
    )
    runtime = RuntimeOptions(device, threads)
    with OutputFolder(folder, EVALUATION, [bundle, data, attacker, *named.values()]) as output:
        detector = load_detector(bundle, runtime)
        with progress_bars() as progress:
            found = evaluate(detector, data, options, runtime, progress)
        report = EVALUATION.versioned(report_of(found))
        report |= {"files": {"bundle": str(bundle), "data": str(data)}}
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


def _named(samples: list[str]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for text in samples:
        name, equals, path = text.partition("=")
        if not equals or os.path.exists(text):  # noqa: PTH110  Path.exists raises on a long name.
            name, path = Path(text).stem, text
        if not name or not path:
            raise InputError(f"--samples takes DATA or NAME=DATA; got '{text}'")
        if name in named:
            raise InputError(f"two sets of --samples are named '{name}'; name them as NAME=DATA")
        named[name] = Path(path)
    return named
