"""What a bundle holds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..calibration import Calibration, Scored
from ..probe.run import ProbePlan
from ..scorer import Scorer
from ..tensors import Array
from .self_test import SelfTest


@dataclass(frozen=True)
class Bundle:
    probe: ProbePlan
    scorer: Scorer
    calibration: Calibration
    self_test: SelfTest
    trained_on: Array
    """A digest of each row that shaped the heads. Such a row must never calibrate them."""
    report: dict[str, Any]
    """What was measured when the threshold was set, as JSON. No verdict depends on it."""
    preprocessing: dict[str, Any] = field(default_factory=dict)
    """How images and sound become rows, as JSON."""
    calibrated_on: Array = field(default_factory=lambda: np.zeros(0, "<u8"))
    """A digest of each row that set the threshold. Such a row cannot test it."""
    recipe: dict[str, Any] = field(default_factory=dict)
    """How the heads were fitted, as JSON. This and `calibrated_on` are empty in format 1."""
    attacks: dict[str, Scored] = field(default_factory=dict)
    """The attacks that `fit` held out, by name. They show what another threshold would catch."""

    @property
    def class_names(self) -> list[str]:
        """From `--classes`, the model or its files. Empty if none of them had any."""
        return list(self.recipe.get("classes") or self.recipe.get("known_classes", []))
