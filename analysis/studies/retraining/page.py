"""The page of a retraining."""

from collections.abc import Mapping, Sequence

from ..common.plots import curves
from ..common.result import Record, Section, pivot
from .loop import Round


def sections(
    tables: Mapping[str, Sequence[Record]], rounds: Sequence[Round], best: Round
) -> list[Section]:
    numbers = [each.number for each in rounds]
    lines = {name: (numbers, [each.grades[name] for each in rounds]) for name in best.grades}
    return [
        Section(
            "Before and after",
            "On test rows, which chose nothing. Go by ER PGD: its attacks are made for the model "
            "that they test. An attacker would not reuse the old attacks.",
            pivot(tables["models"], "model", "measure"),
            brief=True,
        ),
        Section(
            "Rounds",
            f"On the validation rows. Round 0 is the original, and round {best.number} was kept.",
            pivot(tables["rounds"], "round", "measure"),
            {"After each round": curves(lines, "Round", "Share of the validation rows")},
        ),
        Section(
            "What changed",
            "The hardened model against the original, on the clean test rows. A detector that was "
            "fitted for the original does not carry over; fit one for the new file.",
            pivot(tables["defence"], "model", "measure"),
        ),
    ]
