"""`nccr study retrain`."""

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
    DATA_FORMS,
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
    limit_threads,
    parse_epsilon,
    run_study,
)


def retrain(
    model: ModelArgument,
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help=f"Labelled training rows: {DATA_FORMS}.")
    ],
    folder: FolderOption,
    test: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Rows to report on, which trained nothing.")
    ] = None,
    strategy: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="adversarial for PGD training. Or select among failing tests by be-st, km-st, "
            "zol, deepgini or random.",
        ),
    ] = "adversarial",
    generator: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="Of those tests: attacks (FGSM and PGD), or a method of nccr study fuzz.",
        ),
    ] = "attacks",
    epsilon: EpsilonOption = "",
    target: Annotated[
        float, typer.Option(help="Stop once this share of rows withstands PGD.")
    ] = 0.8,
    max_drop: Annotated[
        float, typer.Option(help="Stop if accuracy falls by more than this.")
    ] = 0.05,
    rounds: Annotated[int, typer.Option(help="Stop after this many.")] = 3,
    rows: Annotated[int, typer.Option(help="The most training rows to use.")] = 10_000,
    share: Annotated[
        float, typer.Option(help="Tests to add in a round, as a share of the rows.")
    ] = 0.1,
    norm: Annotated[
        str, typer.Option(metavar="linf|l2", help="Of FOL, for be-st and km-st.")
    ] = "linf",
    passes: Annotated[int, typer.Option(help="A fuzzer's budget for each seed.")] = 40,
    epochs: Annotated[int, typer.Option(help="In each round.")] = 2,
    rate: Annotated[
        float, typer.Option(help="The learning rate, as a share of a typical weight.")
    ] = 0.02,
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
    """Make a model more robust, and write it as DIR/hardened.onnx."""
    limit_threads(threads)
    from ...analysis.studies.retraining.options import RetrainOptions

    settings = RetrainOptions(
        strategy=strategy.lower(),
        generator=generator.lower(),
        epsilon=parse_epsilon(epsilon),
        target=target,
        max_drop=max_drop,
        rounds=rounds,
        rows=rows,
        share=share,
        norm=norm.lower(),
        passes=passes,
        epochs=epochs,
        rate=rate,
    )
    preprocessing = parse_conversion(
        size, scale, mean, std, bgr, sample_rate, crop, interpolation, preprocessor
    )
    run_study(
        lambda runner: runner.retrain(model, data, test, settings),
        *(folder, device, threads, json),
        *(seed, preprocessing, classes, output),
        split=split,
        labels=labels,
    )
