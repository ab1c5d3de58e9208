"""The options of `evaluate`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...detector.errors import InputError
from ...detector.options import PATH, SIZE, Options, Rule, list_of, number, option, some_of, whole
from ...toolkit.data.splits import Selection
from ...toolkit.options import classes_option
from ...training.fitting.options import MINUTES

if TYPE_CHECKING:
    from ...toolkit.data.readers.formats import Data

FAMILIES = {
    "eot": "EOT",
    "transfer": "Transfer",
    "patch": "Patch",
    "warp": "Warp",
    "copied": "Copied",
    "blend": "Blend",
    "jpeg": "JPEG",
    "resized": "Resized",
    "smoothed": "Smoothed",
    "lowres": "Low-resolution",
    "lowfreq": "Low-frequency",
    "margin": "Usual-margin",
    "edits": "Edits",
    "fgsm": "FGSM",
    "pgd": "PGD",
    "deepfool": "DeepFool",
    "jsma": "JSMA",
    "cw": "C&W",
    "square": "Square",
    "hopskipjump": "HopSkipJump",
    "fakebob": "FAKEBOB",
    "adaptive": "Adaptive",
}
"""The families of attack, by the names that a user types."""
HELD_OUT = ("EOT", "Transfer", "Patch", "Warp", "Copied", "Blend")
"""The families that `fit` never runs, and that had no part in the detector's design."""


def _all_or_none(given: Any) -> Any:
    return {"all": None, "none": ()}.get(given.lower(), given) if isinstance(given, str) else given


def _named(samples: Any) -> Any:
    if isinstance(samples, Mapping):
        return samples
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


_SHARE = number(0, 1, "; it is a share, so 80% is 0.8")
_SOME = some_of(FAMILIES)
_ATTACKS = Rule(
    f"all, none, or some of {', '.join(FAMILIES)}",
    _SOME.annotation | None,
    _SOME.metavar,
    ("all", "none", *FAMILIES),
).after(_all_or_none)


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions(Options):
    samples: Mapping[str, "Data"] = option(
        {},
        Rule("data", dict[str, Any], "[NAME=]DATA").after(_named),
        "Your own attacked or triggered rows, with their true labels. May be repeated.",
        repeats=True,
    )
    attacks: Sequence[str] | None = option(
        None, _ATTACKS, "The attacks to run. [default: all that suit the data]"
    )
    epsilon: Sequence[float] = option(
        (),
        list_of(SIZE),
        "The attacks' sizes, such as 2/255,8/255, or standard deviations for a table. "
        "[default: as at fit]",
    )
    attacker: Path | None = option(
        None,
        PATH,
        "A second bundle of the same model, as the attacker's own. Else one is fitted.",
        "BUNDLE",
    )
    surrogate: Path | None = option(
        None,
        PATH,
        "Another model with the same input and classes, on which the transferred attack is made. "
        "[default: a copy of the model with noise on its weights]",
        "MODEL",
    )
    min_caught: float | None = option(
        None, _SHARE, "Fail if surely less than this share of any attack is caught.", "SHARE"
    )
    max_false_alarms: float | None = option(
        None,
        number(0, 0.5, "; it is a share, so 1% is 0.01"),
        "Fail if surely more than this share of the clean rows is flagged.",
        "SHARE",
    )
    baseline: Path | None = option(
        None, PATH, "Fail if surely worse than this report.json of an earlier release.", "REPORT"
    )
    budget: float = option(30, MINUTES, "About how long it may take at most.", "MINUTES")
    classes: Sequence[str] = classes_option(" [default: as at fit]")
    selection: Selection = field(default_factory=Selection)
    seed: int = option(0, whole(0), "Draws the rows and the attacks.")

    @property
    def gates_attacks(self) -> bool:
        return self.min_caught is not None or self.baseline is not None

    @property
    def families(self) -> set[str]:
        return {FAMILIES[name] for name in (FAMILIES if self.attacks is None else self.attacks)}
