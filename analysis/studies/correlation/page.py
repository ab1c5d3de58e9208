"""The page of a correlation study."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from ....toolkit.reports.images import BLUE, GREY, ORANGE, house_style, plot_uri
from ..common.result import Grid, Record, Section, shown
from .analysis import CHANGE_RATES, TARGET
from .measures import ModelMeasures
from .statistics import METHODS, SIGNIFICANT

_SCOPES = {
    "models": ("Across models", "Each model is one point, with its coverage of all the test data."),
    "changes": (
        "Across retrainings",
        "Each retrained model is one point: its measures less those of its parent.",
    ),
    "suites": (
        "Across nested suites",
        "Within each model as its test suite grows, averaged over the models. Coverage can only "
        "grow, so every pair looks related here.",
    ),
    "gains": (
        "Across the suites' gains",
        "What each equal step of rows added. Criteria that move together here do more than grow.",
    ),
}
_COLOURS = {"natural": GREY, "retrained": BLUE, "adversarially trained": ORANGE}
_IN_THE_FAMILY = ("accuracy", "ER FGSM", TARGET, *CHANGE_RATES.values(), "CLEVER L2", "KMNC")


def sections(
    tables: Mapping[str, Sequence[Record]], measured: Mapping[str, ModelMeasures]
) -> list[Section]:
    family, ranked = tables["family"], tables["predictors"]
    coverage = next(iter(measured.values())).coverage
    best = next(record["measure"] for record in ranked if record["measure"] in coverage)
    members = [
        [name, *(shown(own.all[m]) for m in _IN_THE_FAMILY)] for name, own in measured.items()
    ]
    parts = [
        Section(
            "What predicts robustness",
            f"Kendall's tau with {TARGET}, with 95% intervals and a corrected p. NCCR's lead is "
            "how much stronger its tau is than this measure's. Models with one parent are not "
            "independent, so p is too small and the intervals are too narrow, if anything.",
            _predictors(ranked),
            {
                f"{name} against robustness": _scatter(name, family, measured)
                for name in dict.fromkeys((ranked[0]["measure"], *CHANGE_RATES.values(), best))
            },
            brief=True,
        ),
        Section(
            "The family",
            "measures.csv has all their measures, and family.csv names the trained models' files.",
            Grid(["Model", *_IN_THE_FAMILY], members),
        ),
    ]
    for scope, (title, text) in _SCOPES.items():
        if own := [record for record in tables["correlations"] if record["scope"] == scope]:
            maps = {
                f"{title}: {method.capitalize()}": _heat_map(
                    [r for r in own if r["method"] == method]
                )
                for method in METHODS
            }
            key = "A dot marks a corrected p below 0.05. Grey is a measure that did not vary."
            parts.append(Section(title, f"{text} {key}", plots=maps))
    return parts


def _predictors(ranked: Sequence[Record]) -> Grid:
    def span(record: Record, prefix: str = "") -> str:
        low, high = record[f"{prefix}low"], record[f"{prefix}high"]
        return "-" if low is None else f"{low:.2f}…{high:.2f}"

    rows = [
        [
            record["measure"],
            *(
                (f"{record['coefficient']:.2f}", span(record), f"{record['p_corrected']:.2g}")
                if record["label"]
                else "---"
            ),
            record["label"] or "-",
            span(record, "nccr_lead_"),
        ]
        for record in ranked
    ]
    return Grid(["Measure", "Tau", "Interval", "p", "Strength", "NCCR's lead"], rows)


def _scatter(name: str, family: Sequence[Record], measured: Mapping[str, ModelMeasures]) -> str:
    with house_style():
        figure = Figure(figsize=(3.5, 3))
        axes = figure.subplots()
        for kind, colour in _COLOURS.items():
            if own := [measured[r["model"]].all for r in family if r["kind"] == kind]:
                x, y = np.array([[each[name], each[TARGET]] for each in own], float).T
                axes.plot(
                    x, y, "o", color=colour, alpha=0.8, label=kind.split()[0].removesuffix("ly")
                )
        axes.set(xlabel=name, ylabel=TARGET)
        figure.legend(loc="outside upper center", ncols=3, columnspacing=0.6, handletextpad=0)
        return plot_uri(figure)


def _heat_map(pairs: Sequence[Record]) -> str:
    names = list(dict.fromkeys(pair[end] for pair in pairs for end in ("first", "second")))
    place, count = {name: number for number, name in enumerate(names)}, len(names)
    values, sure = np.full((count, count), np.nan), np.zeros((count, count), bool)
    for pair in (pair for pair in pairs if pair["label"]):
        i, j = place[pair["first"]], place[pair["second"]]
        values[[i, j, i, j], [j, i, i, j]] = pair["coefficient"], pair["coefficient"], 1, 1
        sure[[i, j], [j, i]] = pair["p_corrected"] < SIGNIFICANT
    with house_style():
        side = 1.3 + 0.13 * count
        figure = Figure(figsize=(side + 0.5, side))
        axes = figure.subplots()
        axes.set_facecolor("#c8ccd2")
        image = axes.imshow(values, "RdBu", vmin=-1, vmax=1, interpolation="nearest")
        rows, columns = np.nonzero(sure)
        colours = np.where(np.abs(values[sure]) > 0.6, "white", "black")
        axes.scatter(columns, rows, 3, [*colours])
        axes.set_xticks(range(count), names, rotation=90, fontsize=7)
        axes.set_yticks(range(count), names, fontsize=7)
        figure.colorbar(image, shrink=0.6)
        return plot_uri(figure)
