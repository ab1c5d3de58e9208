"""The options of `scan`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import pydantic

from ...detector.errors import InputError
from ...detector.options import PATH, SEED, Options, Rule, one_of, option
from ...detector.preprocessing.options import Preprocessing
from ...toolkit.data.splits import Selection
from ...toolkit.options import encoder_option, input_option, output_option

if TYPE_CHECKING:
    from ...toolkit.data.readers.formats import Data

Method = Literal["nccr", "paper", "activation-clustering", "spectral-signatures", "strip"]

_MODEL = Rule("a path; give rows and their labels together, as (x, y)", PATH.annotation, "MODEL")
_ADDRESS = Rule(
    "local, auto, or the HOST:PORT of a cluster's head (Ray Data cannot run through ray://)",
    Annotated[
        str, pydantic.Field(pattern=r"^(local|auto|[^/\s]+:([0-5]?[0-9]{1,4}|6[0-5][0-9]{3}))$")
    ],
    "ADDRESS",
)


@dataclass(frozen=True)
class ScanOptions(Options):
    model: Path | None = option(
        None, _MODEL, "An ONNX classifier that was trained on DATA. Else a small one is trained."
    )
    trusted: "Data | None" = option(
        None, Rule("data", Any, "DATA"), "Some rows that are surely clean, with the same labels."
    )
    encoder: str | None = encoder_option(
        "The frozen network that checks the labels", "pictures of 32 px or more"
    )
    method: Method = option(
        "nccr", one_of(get_args(Method)), "Those other than nccr are for comparison."
    )
    ray: str | None = option(None, _ADDRESS, "Run the model on Ray: local, auto or HOST:PORT.")
    selection: Selection = field(default_factory=Selection)
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    seed: int = option(0, SEED, "Draws the noise, the samples and the network.")
    input: str | None = input_option()
    output: str | None = output_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        preprocessing = self.preprocessing
        if self.model is None and (
            self.input
            or self.output
            or preprocessing.sets_levels
            or preprocessing.bgr
            or preprocessing.preprocessor not in (None, "none")
        ):
            raise InputError(
                "--input, --output, --scale, --mean, --std, --bgr and --preprocessor describe a "
                "model; give it with --model, or leave them out"
            )

    def warnings(self) -> list[str]:
        if self.method == "nccr":
            return []
        unused = self.trusted is not None and self.method != "strip"
        return [
            f"The method {self.method} is here for comparison. It often calls a clean set poisoned."
            + " It makes no use of the trusted data." * unused
        ]
