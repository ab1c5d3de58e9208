"""`nccr fit`."""

from pathlib import Path
from typing import Annotated

import typer

from ..detector.errors import InputError
from ._console import command_line, print_json, progress_bars, say
from ._options import DeviceOption, JsonOption, OutputOption, require_target
from ._report import cost_text, print_report, print_warnings


def fit(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX classifier.")],
    data: Annotated[
        Path,
        typer.Argument(metavar="DATA", help="Clean rows: .npz (x, optional y) or .npy."),
    ],
    bundle: Annotated[Path, typer.Option("-o", metavar="BUNDLE", help="The bundle to write.")],
    fpr: Annotated[float, typer.Option(help="The share of clean rows that may be flagged.")] = 0.01,
    seed: Annotated[
        int | None,
        typer.Option(help="For a repeatable fit. Whoever guesses it knows the secret noise."),
    ] = None,
    noise: Annotated[
        str,
        typer.Option(metavar="SIZES", help="Noise scales, such as 4/255. Chosen if left out."),
    ] = "",
    copies: Annotated[int, typer.Option(help="Noisy copies for each noise scale.")] = 1,
    epsilon: Annotated[
        str,
        typer.Option(
            metavar="SIZES", help="FGSM and PGD budgets, such as 2/255,8/255. Chosen if left out."
        ),
    ] = "",
    output: OutputOption = None,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Fit a detector to a model and clean data, and measure it on held-out rows."""
    from ..detector.runtime.session import Placement
    from ..training.fitting.fit import fit_detector
    from ..training.fitting.settings import Settings

    settings = Settings(
        fpr=fpr,
        seed=seed,
        output=output,
        noise=_sizes("--noise", noise),
        copies=copies,
        epsilon=_sizes("--epsilon", epsilon),
    )
    require_target(bundle, model, data)
    with progress_bars() as progress:
        detector = fit_detector(model, data, settings, Placement(device), progress)
    detector.save(bundle)
    report = detector.report
    if json:
        print_json(report)
    else:
        print_report(report)
        say(f"\nA request costs {cost_text(report['cost'])}.")
        say(f"Wrote {bundle}. Keep it secret. Serve it with:\n  {command_line('serve', bundle)}")
    print_warnings(report)


def _sizes(option: str, text: str) -> list[float]:
    try:
        fractions = [size.partition("/") for size in text.split(",")] if text else []
        return [float(top) / float(bottom if slash else 1) for top, slash, bottom in fractions]
    except (ValueError, ZeroDivisionError) as error:
        raise InputError(
            f"{option} takes numbers or fractions with commas between, such as 2/255,0.03; "
            f"got '{text}'"
        ) from error
