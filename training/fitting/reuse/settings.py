"""An earlier bundle's settings, as the options of another fit."""

from pathlib import Path
from typing import Any

from ....detector.bundle.store import read_bundle
from ....detector.preprocessing.options import Preprocessing

_LEVELS = ("scale", "mean", "std")


def settings_of(path: Path, asked: Preprocessing) -> dict[str, Any]:
    """Its preprocessing gives way to a file that is `asked` for, and its levels go together.

    The seed is not among them, so the new bundle has a secret of its own.
    """
    bundle = read_bundle(path)
    spec, names = bundle.probe.model_spec, bundle.shown_names
    preprocessing = {} if asked.preprocessor else bundle.preprocessing
    return {
        **{k: v for k, v in preprocessing.items() if not (asked.sets_levels and k in _LEVELS)},
        **bundle.recipe["settings"],
        "fpr": bundle.calibration.fpr,
        "fast": bundle.scorer.screen is not None,
        "classes": names if names != list(map(str, range(spec.classes))) else (),
        "input": spec.input.name if spec.other_inputs and not spec.input.parts else None,
        "output": bundle.recipe.get("output"),
    }
