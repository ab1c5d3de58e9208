"""`nccr study correlate`: make a family of models, measure each, and correlate the measures."""

from dataclasses import asdict
from pathlib import Path

from ....detector.errors import InputError
from ..common.attacks import choose_epsilon
from ..common.context import StudyContext
from ..common.ranges import describe_epsilon
from ..common.result import Record, StudyResult, tidy
from ..robustness.change_rate import warn_if_sizes_differ
from ..robustness.defence import defence_measures
from .analysis import TARGET, correlations, differences, predictors
from .family import data_of, natural_model, with_retrainings
from .measures import ROWS, ModelMeasures, measure
from .plan import Plan
from .plots import heat_map, predictor_table, scatter
from .statistics import SIGNIFICANT

_FEW_MODELS = 20


def study_correlate(path: Path, plan: Plan, context: StudyContext) -> StudyResult:
    train, test = data_of(plan)
    naturals = [natural_model(member, train, context) for member in plan.members]
    # Every model opens the test data now, so that none refuses it after the long work.
    rows, *_ = [natural.rows_of(test, "held out") for natural in naturals]
    if not rows.labelled:
        raise InputError("the test data needs labels, or a model with one answer would look robust")
    if len(rows.data) < plan.suites:
        raise InputError(f"{plan.suites} suites need as many test rows, not {len(rows.data)}")
    if rows.digest == naturals[0].rows_of(train, "training").digest:
        context.warn("The test data is the training data, so every figure flatters the models.")
    warn_if_sizes_differ([natural.size for natural in naturals], context)
    sample = naturals[0].draw(rows, plan.measuring.rows)
    epsilon = choose_epsilon(naturals[0], sample, plan.measuring.epsilon, context)

    tables: dict[str, list[Record]] = {"family": [], "measures": [], "suites": [], "changes": []}
    measured: dict[str, ModelMeasures] = {}
    changes, files = [], {} if plan.data else {"study.toml": path}
    for natural in naturals:
        for model, kind in with_retrainings(natural, train, plan, epsilon, context):
            name, file, parent = model.name, None, None if model is natural else natural.name
            measured[name] = own = measure(model, train, test, plan, epsilon, context)
            if model.path.parent == context.cache.folder:
                files[file := f"model-{len(measured)}.onnx"] = model.path
            tables["family"].append({"model": name, "kind": kind, "parent": parent, "file": file})
            tables["measures"] += tidy(own.all, model=name)
            for suite in own.suites:
                criteria = {key: value for key, value in suite.items() if key != ROWS}
                tables["suites"] += tidy(criteria, model=name, rows=suite[ROWS])
            if parent:
                before = measured[parent]
                change = differences(own.coverage | own.robustness, before.all)
                del change["accuracy"]  # The defence measures have it, as CAV.
                changes.append(change | defence_measures(before.logits, own.logits, before.y))
                tables["changes"] += tidy(changes[-1], model=name)

    context.progress("Correlating", 0, 1)
    models = [*measured.values()]
    tables["correlations"] = correlations(models, changes)
    tables["predictors"] = predictors(models, tables["correlations"], context.rng("resampling"))
    context.progress("Correlating", 1, 1)
    if len(models) < _FEW_MODELS:
        context.warn(f"{len(models)} models are few: even a strong correlation may be chance.")
    radius = describe_epsilon(epsilon, sample.domain)
    summary = f"{len(models)} models, at a radius of {radius}. {_finding(tables['predictors'])}"
    used = asdict(plan.measuring) | asdict(plan.criteria)
    used |= {"epsilon": epsilon, "suites": plan.suites}
    page = {"scatter": scatter, "heat_map": heat_map, "criteria": [*models[0].coverage]}
    return StudyResult(summary, used, tables, predictor_table(tables["predictors"]), files, page)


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
