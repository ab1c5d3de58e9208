"""The names under which a bundle stores its parts. `docs/reference/bundle.md` describes them.

These names are the format, and never change. The classes and their fields may be renamed freely.
A head lists its own, in `stored_as`.
"""

from dataclasses import fields
from typing import Any

from ..calibration import Scored
from ..features import FeatureMap
from ..graph.reductions import Tap
from ..heads.base import Head
from ..probe.model_spec import ModelSpec
from ..probe.run import Route
from ..range_gate import RangeGate
from ..reasons import AttackLikeness
from ..scorer import Screen
from ..table import TableColumns
from ..tensors import TensorSpec

# Each class's stored names, in the order of its fields.
_NAMES: dict[type, tuple[str, ...]] = {
    TensorSpec: ("name", "dtype", "row_shape", "axis", "parts"),
    Tap: ("name", "dtype", "before", "channels", "after", "layout"),
    ModelSpec: ("input", "batch", "outputs", "class_output", "logits", "taps", "other_inputs"),
    Route: ("batched", "answers"),
    RangeGate: ("lowest", "highest", "narrowest", "fitted_low", "fitted_high"),
    Screen: ("lead_scale", "heads", "limit", "doubted"),
    FeatureMap: ("activation_scale", "change_floor", "shift_scale", "lead_scale", "opinion"),
    AttackLikeness: (
        *("mean", "deviation", "axes", "trigger_weights"),
        *("furthest", "least_score", "most_signs"),
    ),
    TableColumns: (
        *("names", "means", "spreads", "lowest", "highest", "whole", "category"),
        *("class_means", "class_medians", "residuals"),
    ),
    Scored: ("scores", "classes"),
}
# The class of each stored value that is itself a record, or a list of records.
_NESTED: dict[str, type] = {
    **dict.fromkeys(("input", "outputs", "other_inputs", "parts"), TensorSpec),
    **dict.fromkeys(("logits", "taps"), Tap),
}


def stored_names(kind: type) -> tuple[str, ...]:
    return kind.stored_as if issubclass(kind, Head) else _NAMES[kind]


def to_record(part: Any) -> dict[str, Any]:
    """A part's values, under their stored names. JSON's `default` reaches the nested ones."""
    values = (getattr(part, field.name) for field in fields(part))
    return dict(zip(stored_names(type(part)), values, strict=True))


def from_record(kind: type, record: dict[str, Any]) -> Any:
    def value(name: str, stored: Any) -> Any:
        if isinstance(stored, list):
            return tuple(value(name, each) for each in stored)
        return from_record(_NESTED[name], stored) if isinstance(stored, dict) else stored

    record = {"parts": [], **record}  # Format 3 has no joined inputs.
    return kind(*(value(name, record[name]) for name in stored_names(kind)))
