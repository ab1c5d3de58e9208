"""`nccr fit`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ..detector.outputs import require_target
from ._console import command_line, print_json, progress_bars, say
from ._conversion import (
    BgrOption,
    CropOption,
    InterpolationOption,
    MeanOption,
    PreprocessorOption,
    SampleRateOption,
    ScaleOption,
    StdOption,
    parse_conversion,
)
from ._options import (
    DATA_FORMS,
    DeviceOption,
    InputOption,
    JsonOption,
    LabelsOption,
    OutputOption,
    SizeOption,
    SplitOption,
    ThreadsOption,
    parse_numbers,
)
from ._report import cost_text, print_report, print_warnings


def fit(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX classifier.")],
    data: Annotated[
        Path,
        typer.Argument(metavar="DATA", help=f"Clean rows: {DATA_FORMS}."),
    ],
    bundle: Annotated[Path, typer.Option("-o", metavar="BUNDLE", help="The bundle to write.")],
    fpr: Annotated[float, typer.Option(help="The share of clean rows that may be flagged.")] = 0.01,
    budget: Annotated[
        float, typer.Option(metavar="MINUTES", help="About how long the fit may take.")
    ] = 10,
    fast: Annotated[
        bool,
        typer.Option("--fast", help="For pictures: give the second pass only to rows in doubt."),
    ] = False,
    split: SplitOption = None,
    labels: LabelsOption = None,
    size: SizeOption = "",
    crop: CropOption = "",
    interpolation: InterpolationOption = None,
    preprocessor: PreprocessorOption = None,
    scale: ScaleOption = "",
    mean: MeanOption = "",
    std: StdOption = "",
    bgr: BgrOption = False,
    sample_rate: SampleRateOption = None,
    classes: Annotated[
        str,
        typer.Option(
            metavar="NAMES|FILE",
            help="Class names in the model's order: cat,dog, a file with one on each line, "
            "or a config.json.",
        ),
    ] = "",
    seed: Annotated[
        int | None,
        typer.Option(help="For a repeatable fit. Whoever guesses it knows the secret noise."),
    ] = None,
    noise: Annotated[
        str,
        typer.Option(
            metavar="SIZES",
            help="Plain noise, such as 4/255, in place of the nudge that fit would choose.",
        ),
    ] = "",
    copies: Annotated[int, typer.Option(help="Noisy copies for each noise scale.")] = 1,
    epsilon: Annotated[
        str,
        typer.Option(
            metavar="SIZES", help="FGSM and PGD budgets, such as 2/255,8/255. Chosen if left out."
        ),
    ] = "",
    input: InputOption = None,
    output: OutputOption = None,
    threads: ThreadsOption = None,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Fit a detector to a model and clean data, and measure it on held-out rows."""
    if threads:  # torch and NumPy read this as they are imported.
        os.environ["OMP_NUM_THREADS"] = str(threads)
    from ..detector.bundle.archive import BUNDLE
    from ..detector.runtime.session import RuntimeOptions
    from ..toolkit.data.class_names import read_class_names
    from ..toolkit.data.splits import Selection
    from ..training.fitting.fit import fit_detector
    from ..training.fitting.options import FitOptions

    preprocessing = parse_conversion(
        size, scale, mean, std, bgr, sample_rate, crop, interpolation, preprocessor
    )
    settings = FitOptions(
        fpr=fpr,
        seed=seed,
        budget=budget,
        fast=fast,
        preprocessing=preprocessing,
        classes=read_class_names(classes),
        selection=Selection(split, labels),
        input=input,
        output=output,
        noise=parse_numbers("--noise", noise, "2/255,0.03"),
        copies=copies,
        epsilon=parse_numbers("--epsilon", epsilon, "2/255,0.03"),
    )
    require_target(bundle, BUNDLE, model, data)
    with progress_bars() as progress:
        detector = fit_detector(model, data, settings, RuntimeOptions(device, threads), progress)
    detector.save(bundle)
    report = detector.report
    if json:
        print_json(report)
    else:
        print_report(report)
        say(f"\nA request costs {cost_text(report['cost'])}.")
        say(f"Wrote {bundle}. Keep it secret. Serve it with:\n  {command_line('serve', bundle)}")
    print_warnings(report)
