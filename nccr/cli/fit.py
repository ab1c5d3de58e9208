"""`nccr fit`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ..detector.errors import InputError
from ._console import command_line, print_json, progress_bars, say
from ._options import (
    DATA_FORMS,
    DeviceOption,
    InputOption,
    JsonOption,
    OutputOption,
    SizeOption,
    ThreadsOption,
    parse_numbers,
    parse_size,
    require_target,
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
    size: SizeOption = "",
    scale: Annotated[
        str,
        typer.Option(
            metavar="N", help="The value of white or full loudness, such as 255.  [default: 1]"
        ),
    ] = "",
    mean: Annotated[
        str, typer.Option(metavar="NUMBERS", help="Subtracted from each channel, after --scale.")
    ] = "",
    std: Annotated[
        str, typer.Option(metavar="NUMBERS", help="Divides each channel, after --mean.")
    ] = "",
    bgr: Annotated[bool, typer.Option("--bgr", help="The model takes blue first.")] = False,
    sample_rate: Annotated[
        int | None, typer.Option(metavar="HZ", help="The rate that the model takes.")
    ] = None,
    classes: Annotated[
        str,
        typer.Option(
            metavar="NAMES|FILE",
            help="Class names in the model's order: cat,dog or one on each line.",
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
    from ..detector.runtime.session import Placement
    from ..training.data.class_names import read_class_names
    from ..training.data.conversion import Conversion
    from ..training.fitting.fit import fit_detector
    from ..training.fitting.settings import Settings

    scales = parse_numbers("--scale", scale, "255")
    if len(scales) > 1:
        raise InputError(f"--scale takes one number, such as 255; got '{scale}'")
    conversion = Conversion(
        size=parse_size(size),
        scale=scales[0] if scales else None,
        mean=parse_numbers("--mean", mean, "0.485,0.456,0.406"),
        std=parse_numbers("--std", std, "0.229,0.224,0.225"),
        bgr=bgr,
        sample_rate=sample_rate,
    )
    settings = Settings(
        fpr=fpr,
        seed=seed,
        budget=budget,
        conversion=conversion,
        classes=read_class_names(classes),
        input=input,
        output=output,
        noise=parse_numbers("--noise", noise, "2/255,0.03"),
        copies=copies,
        epsilon=parse_numbers("--epsilon", epsilon, "2/255,0.03"),
    )
    require_target(bundle, model, data)
    with progress_bars() as progress:
        detector = fit_detector(model, data, settings, Placement(device, threads), progress)
    detector.save(bundle)
    report = detector.report
    if json:
        print_json(report)
    else:
        print_report(report)
        say(f"\nA request costs {cost_text(report['cost'])}.")
        say(f"Wrote {bundle}. Keep it secret. Serve it with:\n  {command_line('serve', bundle)}")
    print_warnings(report)
