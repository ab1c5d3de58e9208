"""`nccr study coverage`."""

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
    parse_numbers,
)
from ._shared import (
    ClassesOption,
    FolderOption,
    ModelArgument,
    SeedOption,
    TestArgument,
    TrainOption,
    limit_threads,
    run_study,
)


def coverage(
    model: ModelArgument,
    data: TestArgument,
    train: TrainOption,
    folder: FolderOption,
    thresholds: Annotated[
        str, typer.Option(metavar="NUMBERS", help="For NC, from 0 to 1.")
    ] = "0.1,0.3,0.5,0.7,0.9",
    sections: Annotated[int, typer.Option(help="Of each neuron's range, for KMNC.")] = 10,
    top: Annotated[int, typer.Option(help="The k of TKNC and TKNP.")] = 2,
    buckets: Annotated[int, typer.Option(help="For LSC and DSC.")] = 1000,
    lsa_span: Annotated[float, typer.Option(help="What LSC's buckets span together.")] = 2000,
    dsa_span: Annotated[float, typer.Option(help="What DSC's buckets span together.")] = 2,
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
    """Measure how much of a network a test set exercises."""
    limit_threads(threads)
    from ...analysis.studies.coverage.options import CoverageOptions

    levels = parse_numbers("--thresholds", thresholds, "0.25,0.75")
    criteria = CoverageOptions(levels, sections, top, buckets, lsa_span, dsa_span)
    preprocessing = parse_conversion(
        size, scale, mean, std, bgr, sample_rate, crop, interpolation, preprocessor
    )
    run_study(
        lambda runner: runner.coverage(model, data, train, criteria),
        *(folder, device, threads, json),
        *(seed, preprocessing, classes, output),
        split=split,
        labels=labels,
    )
