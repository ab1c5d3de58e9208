"""`nccr study robustness`."""

from pathlib import Path
from typing import Annotated

import typer

from .._conversion import (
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
from .._options import (
    DeviceOption,
    JsonOption,
    LabelsOption,
    OutputOption,
    SizeOption,
    SplitOption,
    ThreadsOption,
)
from ._shared import (
    ClassesOption,
    EpsilonOption,
    FolderOption,
    SeedOption,
    TestArgument,
    limit_threads,
    parse_epsilon,
    parse_names,
    run_study,
)


def robustness(
    models: Annotated[
        list[Path],
        typer.Argument(
            metavar="MODEL...", help="ONNX classifiers. The others are compared with the first."
        ),
    ],
    data: TestArgument,
    folder: FolderOption,
    epsilon: EpsilonOption = "",
    rows: Annotated[int, typer.Option(help="How many to measure on.")] = 500,
    attacks: Annotated[
        str, typer.Option(metavar="NAMES", help="Those to describe in full.")
    ] = "fgsm,pgd,deepfool,jsma,cw",
    clever_rows: Annotated[
        int, typer.Option(help="How many rows get a CLEVER score; 0 for none.")
    ] = 20,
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
    classes: ClassesOption = "",
    seed: SeedOption = 0,
    output: OutputOption = None,
    threads: ThreadsOption = None,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Rank models by NCCR, and measure how hard each is to fool."""
    limit_threads(threads)
    from ...analysis.studies.robustness.options import RobustnessOptions

    settings = RobustnessOptions(parse_epsilon(epsilon), rows, parse_names(attacks), clever_rows)
    preprocessing = parse_conversion(
        size, scale, mean, std, bgr, sample_rate, crop, interpolation, preprocessor
    )
    run_study(
        lambda runner: runner.robustness(models, data, settings),
        *(folder, device, threads, json),
        *(seed, preprocessing, classes, output),
        split=split,
        labels=labels,
    )
