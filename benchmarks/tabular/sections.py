"""The tables of docs/results/tables.md. Each figure pools three splits of a table."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.store import Store
from benchmarks.tables import Table, Tables
from benchmarks.tabular.attacks import COPIED
from benchmarks.tabular.subjects import TABLES
from benchmarks.tabular.trials import BASELINES, run_trial
from nccr.toolkit.shares import FEWEST_FOR_A_SHARE

SEEDS = (0, 1, 2)

_DETECTORS = ("nccr", *BASELINES)
_OTHERS = {
    "Accuracy": "accuracy",
    "The edited field is named": "named",
    "Caught, of an attacker with the model": "adaptive model",
    "Caught, of an attacker with the bundle": "adaptive bundle",
    "Flagged under noise of 0.1 SD": "Noise 0.1 SD",
    "Flagged under a drift of 0.1 SD": "Drift 0.1 SD",
}


def tables_of(material: Path, cache: Path) -> Tables:
    store = Store(cache / "tabular")

    def trials(name: str) -> list[dict[str, Any]]:
        frame = TABLES[name](material / "data" / "tables")
        return [store.json(f"{name} {seed}", partial(run_trial, frame, seed)) for seed in SEEDS]

    def pooled(name: str, *keys: str) -> tuple[int, int]:
        pairs = []
        for found in trials(name):
            for key in keys:
                found = found[key]
            pairs.append(found)
        count, rows = np.array(pairs).sum(axis=0).tolist()
        return count, rows

    def attacks(name: str) -> Iterable[str]:
        return list(trials(name)[0]["attacks"])

    def summary() -> Table:
        table: Table = [["Table", *_DETECTORS, "Attacks on which nccr leads or ties"]]
        for name in TABLES:
            pairs = np.array(
                [[pooled(name, "attacks", a, d) for d in _DETECTORS] for a in attacks(name)]
            )
            pairs = pairs[pairs[:, 0, 1] >= FEWEST_FOR_A_SHARE]
            rates = pairs[..., 0] / pairs[..., 1]
            leads = f"{(rates[:, 0] >= rates.max(axis=1)).sum()} of {len(rates)}"
            table.append([name, *(f"{rate:.0%}" for rate in rates.mean(axis=0)), leads])
        return table

    def detection() -> Table:
        table: Table = [["Table", "Attack", "Succeeded", *_DETECTORS, "`fit` said"]]
        for name in TABLES:
            for attack in attacks(name):
                count, rows = pooled(name, "attacks", attack, "Succeeded")
                shares = (_share(*pooled(name, "attacks", attack, d)) for d in (*_DETECTORS, "fit"))
                title = f"**{attack}**" if attack == COPIED else attack
                table.append([name, title, f"{count:,} of {rows:,}", *shares])
        return table

    def false_alarms() -> Table:
        table: Table = [["Table", "Class", "By the model's answer", "By label", "By both"]]
        for name in TABLES:
            for label in trials(name)[0]["classes"]:
                pairs = (pooled(name, "classes", label, by) for by in ("answer", "label", "right"))
                table.append([name, f"`{label}`", *(f"{_share(*p, 1)} of {p[1]:,}" for p in pairs)])
        return table

    def others() -> Table:
        rows = ([t, *(_share(*pooled(n, key), 1) for n in TABLES)] for t, key in _OTHERS.items())
        return [["", *TABLES], *rows]

    return {
        "summary": summary,
        "detection": detection,
        "false-alarms": false_alarms,
        "others": others,
    }


def _share(count: int, rows: int, digits: int = 0) -> str:
    if rows < FEWEST_FOR_A_SHARE:
        return f"{count} of {rows}" if rows else "-"
    return f"{count / rows:.{digits}%}"
