"""`nccr study correlate`."""

from dataclasses import asdict
from pathlib import Path

from ..common.attacks import radius_for
from ..common.context import StudyContext
from ..common.ranges import describe_epsilon
from ..common.result import Record, StudyResult, tidy
from ..robustness.change_rate import warn_if_unlike
from ..robustness.defence import defence_measures
from .analysis import TARGET, correlations, differences, predictors
from .family import data_of, natural_model, relatives
from .measures import ROWS, ModelMeasures, measure, require_usable
from .page import sections
from .plan import Plan
from .statistics import SIGNIFICANT

_FEW_MODELS = 20


def study_correlate(path: Path, plan: Plan, context: StudyContext) -> StudyResult:
    train, test = data_of(plan)
    naturals = [natural_model(member, train, context) for member in plan.members]
    rows = [natural.rows_of(test, "held out") for natural in naturals][0]  # noqa: RUF015 - each may refuse it
    require_usable(rows, plan)
    if rows.digest == naturals[0].rows_of(train, "training").digest:
        context.warn("The test data is the training data, so every figure flatters the models.")
    warn_if_unlike([natural.size for natural in naturals], context)
    sample = naturals[0].sample(rows, plan.measuring.rows)
    epsilon = radius_for(naturals[0], sample, plan.measuring.epsilon, context)

    tables: dict[str, list[Record]] = {"family": [], "measures": [], "suites": [], "changes": []}
    measured: dict[str, ModelMeasures] = {}
    changes, files = [], {} if plan.data else {"study.toml": path}
    for natural in naturals:
        for relative in relatives(natural, train, plan, epsilon, context):
            name, file = relative.classifier.name, None
            measured[name] = own = measure(relative.classifier, train, test, plan, epsilon, context)
            if relative.classifier.path.parent == context.cache.folder:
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

    context.progress("Correlating", 0, 1)
    tables["correlations"] = correlations(measured, changes)
    tables["predictors"] = predictors(measured, tables["correlations"], context.rng("resampling"))
    if len(measured) < _FEW_MODELS:
        context.warn(f"{len(measured)} models are few: even a strong correlation may be chance.")
    summary = (
        f"{len(measured)} models, at a radius of {describe_epsilon(epsilon, sample.domain)}. "
        + _finding(tables["predictors"])
    )
    used = asdict(plan.measuring) | {
        "epsilon": epsilon,
        "suites": plan.suites,
        "seed": context.seed,
    }
    parts = sections(tables, measured)
    context.progress("Correlating", 1, 1)
    settings = used | asdict(plan.criteria)
    return StudyResult("correlate", summary, settings, tables, parts, context.warnings, files)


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
