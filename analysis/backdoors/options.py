"""The options of `audit` and `repair`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...detector.options import SEED, Options, list_of, option, whole
from ...detector.preprocessing.options import Preprocessing
from ...toolkit.data.splits import Selection
from ...toolkit.options import classes_option, input_option, output_option
from ...training.fitting.options import MINUTES


@dataclass(frozen=True, kw_only=True)
class AuditOptions(Options):
    budget: float = option(
        15, MINUTES, "About how long an audit may take. Most end far sooner.", "MINUTES"
    )
    selection: Selection = field(default_factory=Selection)
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    classes: Sequence[str] = classes_option()
    seed: int = option(0, SEED, "Draws the rows, and the searches' starts.")
    input: str | None = input_option()
    output: str | None = output_option()


@dataclass(frozen=True, kw_only=True)
class RepairOptions(Options):
    targets: Sequence[int] = option(
        (),
        list_of(whole(0)),
        "The numbers of the backdoor's classes, if you know them. Else an audit finds them.",
    )
    steps: int = option(300, whole(10, 10**6), "Training steps for each target.")
    audit: AuditOptions = field(default_factory=AuditOptions)
