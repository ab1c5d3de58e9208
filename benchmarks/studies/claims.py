"""The tables that set the papers' claims beside the results."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.studies.experiments import Experiments, Report
from benchmarks.tables import Table
from nccr.analysis.studies.common.result import shown
from nccr.analysis.studies.correlation.statistics import across, coefficients
from nccr.analysis.studies.options import FUZZERS

_SELECTIONS = {
    "be-st": "BE-ST",
    "km-st": "KM-ST",
    "zol": "Highest ZOL",
    "deepgini": "DeepGini",
    "random": "At random",
}
_NO_COVERAGE = (
    *("accuracy", "log10 Lipschitz", "CLEVER L1", "CLEVER L2", "CLEVER Linf"),
    *("NCCR", "relative NCCR"),
)


def values(report: Report, table: str, **where: object) -> dict[str, Any]:
    records = report["tables"][table]
    return {r["measure"]: r["value"] for r in records if where.items() <= r.items()}


class Claims:
    """The tables that test the papers' claims, with a column for each data set."""

    def __init__(self, sets: Sequence[Experiments]) -> None:
        self._sets, self._titles = sets, [each.title for each in sets]
        self.tables = {
            "nccr": self._nccr,
            "predictors": self._predictors,
            "criteria": self._criteria,
            "faults": self._faults,
            "generators": self._generators,
            "selection": self._selection,
        }

    def _nccr(self) -> Table:
        names = ("accuracy", "ER PGD", "NCCR", "relative NCCR")
        table: Table = [
            ["Natural → adversarially trained", "Accuracy", *names[1:3], "Relative NCCR"]
        ]
        for each in self._sets:
            for member in each.family["tables"]["family"]:
                if member["model"].endswith("full radius"):
                    pair = [
                        values(each.family, "measures", model=member[key])
                        for key in ("parent", "model")
                    ]
                    cells = (" → ".join(shown(own[name]) for own in pair) for name in names)
                    table.append([f"{each.title} {member['parent']}", *cells])
        return table

    def _predictors(self) -> Table:
        found = [{r["measure"]: r for r in e.family["tables"]["predictors"]} for e in self._sets]
        counts = (f"{e.title}, {len(e.family['tables']['family'])} models" for e in self._sets)
        coverage = [n for n in values(self._sets[0].family, "measures") if n in found[0]]
        coverage = [name for name in coverage if name not in _NO_COVERAGE]
        table: Table = [["Kendall's τ with ER PGD", *counts]]
        for name in (*coverage, *_NO_COVERAGE):
            table.append([name, *(_coefficient(own[name]) for own in found)])
        best = [next(r for name, r in own.items() if name in coverage) for own in found]
        for title, key in (("NCCR", "nccr"), ("Relative NCCR", "relative_nccr")):
            leads = (
                f"{r[f'{key}_lead_low']:.2f} to {r[f'{key}_lead_high']:.2f} ({r['measure']})"
                for r in best
            )
            table.append([f"{title}'s lead over the best of coverage", *leads])
        for name in ("NCCR", "relative NCCR"):
            cells = (_without_adversarial(each.family, name) for each in self._sets)
            table.append([f"Without adversarial training: {name}", *cells])
        for title, names in (("NCCR", ["NCCR"]), ("the best of coverage", coverage)):
            cells = (_within_architectures(each.family, names) for each in self._sets)
            table.append([f"Mean within architectures: {title}", *cells])
        return table

    def _criteria(self) -> Table:
        def pair(scope: str, method: str, first: str, second: str) -> list[str]:
            key = {"scope": scope, "method": method, "first": first, "second": second}.items()
            records = (e.family["tables"]["correlations"] for e in self._sets)
            return [_coefficient(next(r for r in own if key <= r.items())) for own in records]

        def patterns(each: Experiments) -> str:
            counts = [
                r["value"] for r in each.family["tables"]["measures"] if r["measure"] == "TKNP"
            ]
            low, middle, high = np.quantile(counts, [0, 0.5, 1]) / each.sizes.test_rows
            return f"{middle:.2f} ({low:.3f} to {high:.2f})"

        return [
            ["", *self._titles],
            ["NBC and SNAC: τ across models", *pair("models", "kendall", "NBC", "SNAC")],
            ["NBC and SNAC: τ across nested suites", *pair("suites", "kendall", "NBC", "SNAC")],
            ["NBC and SNAC: τ across the suites' gains", *pair("gains", "kendall", "NBC", "SNAC")],
            ["TKNP and rows: Pearson across suites", *pair("suites", "pearson", "rows", "TKNP")],
            ["KMNC and rows, for comparison", *pair("suites", "pearson", "rows", "KMNC")],
            ["Patterns for each row: median and range", *map(patterns, self._sets)],
        ]

    def _faults(self) -> Table:
        def cell(each: Experiments, title: str) -> str:
            own = values(each.fuzzed, "faults", method=title)
            gains = each.fuzzed["tables"]["coverage"]
            gain = next(r["gain"] for r in gains if (r["method"], r["measure"]) == (title, "KMNC"))
            distance = "-" if own["distance Linf"] is None else f"{255 * own['distance Linf']:.0f}"
            return f"**{own['faults']}**; {own['seeds broken']:.0%}; {distance}; {gain:+.2f}"

        rows = ([title, *(cell(each, title) for each in self._sets)] for title in FUZZERS.values())
        return [["", *self._titles], *rows]

    def _generators(self) -> Table:
        rows = {f"{title}'s faults": ("random", method) for method, title in FUZZERS.items()}
        return self._retrainings(rows | {"PGD adversarial training": ("adversarial", "attacks")})

    def _selection(self) -> Table:
        return self._retrainings({title: (name, "attacks") for name, title in _SELECTIONS.items()})

    def _retrainings(self, rows: dict[str, tuple[str, str]]) -> Table:
        def cell(reports: Sequence[Report], model: str = "hardened") -> str:
            each = [values(report, "models", model=model) for report in reports]
            fresh, old, accuracy = (
                100 * np.array([own[name] for own in each])
                for name in ("ER PGD", "old attacks", "accuracy")
            )
            spread = f" ± {fresh.std(ddof=1):.1f}" if len(each) > 1 else ""
            return f"**{fresh.mean():.1f}**{spread}; {old.mean():.0f}; {accuracy.mean():.1f}"

        runs = {title: [e.retrained(*how) for e in self._sets] for title, how in rows.items()}
        original = (cell(reports, "original") for reports in next(iter(runs.values())))
        lines = ([title, *map(cell, own)] for title, own in runs.items())
        return [["", *self._titles], ["The original", *original], *lines]


def _without_adversarial(family: Report, name: str) -> str:
    """Kendall's tau without the adversarially trained models, which alone could cause it."""
    members = [m for m in family["tables"]["family"] if m["kind"] != "adversarially trained"]
    own = [values(family, "measures", model=member["model"]) for member in members]
    names = (name, "ER PGD")
    (found,) = across("kendall", names, np.array([[each[n] for n in names] for each in own]))
    return f"{found['coefficient']:.2f} ({found['low']:.2f} to {found['high']:.2f})"


def _within_architectures(family: Report, names: Sequence[str]) -> str:
    """The strongest mean tau of these measures, within each natural model's retrainings.

    Pooling all models can hide a measure whose level depends on the architecture.
    """
    groups: dict[str, list[list[float]]] = {}
    for member in family["tables"]["family"]:
        own = values(family, "measures", model=member["model"])
        row = [own[name] for name in (*names, "ER PGD")]
        groups.setdefault(member["parent"] or member["model"], []).append(row)
    taus = [coefficients("kendall", np.array(rows))[-1, :-1] for rows in groups.values()]
    means = np.nan_to_num(taus).mean(axis=0)
    best = np.abs(means).round(9).argmax()  # Ties go to the first.
    return f"{means[best]:z.2f}" + f" ({names[best]})" * (len(names) > 1)


def _coefficient(record: dict[str, Any]) -> str:
    if record["coefficient"] is None:
        return "constant"
    text = f"{record['coefficient']:z.2f}"
    return f"**{text}**" if record["p_corrected"] < 0.05 else text
