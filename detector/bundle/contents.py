"""What a bundle holds."""

from dataclasses import dataclass
from typing import Any

from ..calibration import Calibration, Scored
from ..probe.run import ProbePlan
from ..scorer import Scorer
from ..table import TableColumns
from ..tensors import Array
from .self_test import SelfTest


@dataclass(frozen=True)
class Bundle:
    """A fitted detector as it is stored: graphs, arrays and JSON, and no code."""

    probe: ProbePlan
    scorer: Scorer
    calibration: Calibration
    self_test: SelfTest
    trained_on: Array
    """A digest of each row that shaped the heads. Such a row must never calibrate them."""
    calibrated_on: Array
    """A digest of each row that set the threshold. Such a row cannot test it."""
    report: dict[str, Any]
    """What was measured when the threshold was set, as JSON. No verdict depends on it."""
    preprocessing: dict[str, Any]
    """How images and sound become rows, as JSON."""
    recipe: dict[str, Any]
    """How the heads were fitted, as JSON."""
    attacks: dict[str, Scored]
    """The attacks that `fit` held out, by name. They show what another threshold would catch."""
    table: TableColumns | None = None
    """If the rows are a table's."""

    @property
    def class_names(self) -> list[str]:
        """From `--classes`, the model or its files. Empty if none of them had any."""
        return list(self.recipe.get("classes") or self.recipe.get("known_classes", []))

    @property
    def shown_names(self) -> list[str]:
        """A name for each class. Without `class_names`, it is the fitted data's, or a number."""
        numbers = map(str, range(self.probe.model_spec.classes))
        return self.class_names or list(self.recipe.get("label_names", numbers))

    @property
    def model_sha256(self) -> str | None:
        """Of the ONNX file that it was fitted on. A bundle of format 3 does not say."""
        return self.recipe.get("model_sha256")
