"""`nccr study correlate`."""

from dataclasses import asdict
from pathlib import Path

from ..common.lab import Lab
from ..common.outcome import Outcome, Record, tidy
from ..common.ranges import radius_text
from ..robustness.attacks import radius_for
from ..robustness.change_rate import warn_if_unlike
from ..robustness.defence import defence_measures
from .analysis import TARGET, correlations, differences, predictors
from .family import data_of, natural_model, relatives
from .measuring import ROWS, Measured, measure, require_usable
from .page import sections
from .plan import Plan
from .statistics import SIGNIFICANT

_FEW_MODELS = 20


def study_correlate(path: Path, plan: Plan, lab: Lab) -> Outcome:
    train, test = data_of(plan)
    naturals = [natural_model(member, train, lab) for member in plan.members]
    rows = [natural.rows_of(test, "held out") for natural in naturals][0]  # noqa: RUF015 - each may refuse it
    require_usable(rows, plan)
    if rows.digest == naturals[0].rows_of(train, "training").digest:
        lab.warn("The test data is the training data, so every figure flatters the models.")
    warn_if_unlike([natural.size for natural in naturals], lab)
    sample = naturals[0].sample(rows, plan.measuring.rows)
    epsilon = radius_for(naturals[0], sample, plan.measuring.epsilon, lab)

    tables: dict[str, list[Record]] = {"family": [], "measures": [], "suites": [], "changes": []}
    measured: dict[str, Measured] = {}
    changes, files = [], {} if plan.data else {"study.toml": path}
    for natural in naturals:
        for relative in relatives(natural, train, plan, epsilon, lab):
            name, file = relative.classifier.name, None
            measured[name] = own = measure(relative.classifier, train, test, plan, epsilon, lab)
            if relative.classifier.path.parent == lab.cache.folder:
                files[file := f"model-{len(measured)}.onnx"] = relative.classifier.path
            facts = {"kind": relative.kind, "parent": relative.parent, "file": file}
            tables["family"].append({"model": name, **facts})
            tables["measures"] += tidy(own.all, model=name)
            for suite in own.suites:
                criteria = {key: value for key, value in suite.items() if key != ROWS}
                tables["suites"] += tidy(criteria, model=name, rows=suite[ROWS])
            if relative.parent:
                parent = measured[relative.parent]
                change = differences(own.coverage | own.robustness, parent.all)
                del change["accuracy"]  # That is CAV.
                changes.append(change | defence_measures(parent.logits, own.logits, parent.y))
                tables["changes"] += tidy(changes[-1], model=name)

    lab.progress("Correlating", 0, 1)
    tables["correlations"] = correlations(measured, changes)
    tables["predictors"] = predictors(measured, tables["correlations"], lab.rng("resampling"))
    if len(measured) < _FEW_MODELS:
        lab.warn(f"{len(measured)} models are few: even a strong correlation may be chance.")
    summary = (
        f"{len(measured)} models, at a radius of {radius_text(epsilon, sample.domain)}. "
        + _finding(tables["predictors"])
    )
    used = asdict(plan.measuring) | {"epsilon": epsilon, "suites": plan.suites, "seed": lab.seed}
    parts = sections(tables, measured)
    lab.progress("Correlating", 1, 1)
    settings = used | asdict(plan.criteria)
    return Outcome("correlate", summary, settings, tables, parts, lab.warnings, files)


def _finding(ranked: list[Record]) -> str:
    best = ranked[0]
    if best["coefficient"] is None:
        return f"They do not differ in {TARGET}, so nothing can predict it; try another radius."
    sure = [r["measure"] for r in ranked if r["label"] and r["p_corrected"] < SIGNIFICANT]
    return (
        f"Of the measures that need no attack, {best['measure']} follows robustness most closely "
        f"(Kendall's tau {best['coefficient']:.2f}). Significant after correction: "
        f"{', '.join(sure) or 'none'}."
    )
