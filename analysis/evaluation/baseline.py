"""An earlier release's report, and its figures beside this release's."""

import json
from pathlib import Path

import pydantic

from ...detector.errors import InputError
from ...toolkit.reports.folder import REPORT
from ...training.fitting.report import Report
from .headlines import ATTACKERS, key

FORMAT = 1
"""Of an evaluation's report."""
_MAX_BYTES = 64 * 2**20


class _StoredShare(pydantic.BaseModel):
    count: pydantic.NonNegativeInt
    rows: pydantic.NonNegativeInt
    rate: float | None
    interval: tuple[float, float] | None


class _StoredRows(pydantic.BaseModel):
    flagged: dict[str, _StoredShare]


class _StoredAttack(_StoredRows):
    name: str


class _StoredEvasion(pydantic.BaseModel):
    attacker: str
    name: str
    evaded: dict[str, _StoredShare]


class _StoredReport(pydantic.BaseModel):
    """What a comparison reads of a report."""

    format_version: int
    fpr: float
    clean: _StoredRows
    attacks: list[_StoredAttack]
    adaptive: list[_StoredEvasion]
    corruptions: list[_StoredAttack]
    epsilons: dict[str, list[float]] = {}
    model_sha256: str | None = None


def read_baseline(path: Path) -> Report:
    file = path / REPORT if path.is_dir() else path
    remedy = "give the report.json that nccr evaluate -o DIR wrote for the earlier bundle"
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise ValueError
        stored = _StoredReport.model_validate(json.loads(file.read_bytes()))
        if key(stored.fpr) not in stored.clean.flagged:
            raise ValueError
    except OSError as error:
        raise InputError(f"cannot read --baseline {file}: {error.strerror}; {remedy}") from error
    except ValueError as error:
        raise InputError(f"--baseline {file} is no report of nccr evaluate; {remedy}") from error
    if stored.format_version > FORMAT:
        raise InputError(f"--baseline {file} was written by a later nccr; upgrade nccr")
    return stored.model_dump()


def side_by_side(baseline: Report, report: Report) -> list[Report]:
    """Each figure as `before` and `now`, at each release's own threshold. Either may be None."""
    before, now = _figures(baseline), _figures(report)
    return [
        {
            "kind": kind,
            "name": name,
            "before": before.get((kind, name)),
            "now": now.get((kind, name)),
        }
        for kind in ("caught", "false alarms", "evaded")
        for own, name in now | before
        if own == kind
    ]


def _figures(report: Report) -> dict[tuple[str, str], Report | None]:
    fpr, harmless = (
        key(report["fpr"]),
        [report["clean"] | {"name": "Clean"}, *report["corruptions"]],
    )
    return {
        **{("caught", each["name"]): each["flagged"].get(fpr) for each in report["attacks"]},
        **{("false alarms", each["name"]): each["flagged"].get(fpr) for each in harmless},
        **{
            ("evaded", f"{ATTACKERS.get(e['attacker'])}, {e['name']}"): e["evaded"].get(fpr)
            for e in report["adaptive"]
        },
    }
