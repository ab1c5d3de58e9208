"""`nccr study fuzz`."""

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
    ModelArgument,
    SeedOption,
    TestArgument,
    TrainOption,
    limit_threads,
    parse_epsilon,
    parse_names,
    run_study,
)


def fuzz(
    model: ModelArgument,
    data: TestArgument,
    train: TrainOption,
    folder: FolderOption,
    epsilon: EpsilonOption = "",
    rows: Annotated[int, typer.Option(help="How many to take as seeds.")] = 200,
    passes: Annotated[
        int, typer.Option(help="Each generator's budget: forward and backward passes for a seed.")
    ] = 100,
    methods: Annotated[
        str, typer.Option(metavar="NAMES", help="The generators.")
    ] = "pgd,deepxplore,deephunter,dlfuzz,adapt,fol-fuzz",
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
    """Generate failing tests in six ways, at equal budgets."""
    limit_threads(threads)
    from ...analysis.studies.fuzzing.options import FuzzOptions

    settings = FuzzOptions(parse_epsilon(epsilon), rows, passes, parse_names(methods))
    preprocessing = parse_conversion(
        size, scale, mean, std, bgr, sample_rate, crop, interpolation, preprocessor
    )
    run_study(
        lambda runner: runner.fuzz(model, data, train, settings),
        *(folder, device, threads, json),
        *(seed, preprocessing, classes, output),
        split=split,
        labels=labels,
    )
