"""An evaluation as JSON. `docs/reference/evaluate.md` gives the fields."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...detector.bundle.contents import Bundle
from ...detector.calibration import rows_needed
from ...toolkit.data.labels import UNKNOWN
from ...toolkit.data.table_domain import TableDomain
from ...toolkit.reports.folder import ReportKind
from ...toolkit.statistics import auroc_report
from ...training.fitting.report import Report, data_report, data_warnings, share, threshold_noise
from .baseline import FORMAT
from .evaluate import Evaluation
from .evaluation_set import EvaluationSet
from .headlines import key
from .options import HELD_OUT
from .outcomes import AttackOutcome
from .samples import FAMILY as OWN_SAMPLES
from .verdicts import Verdicts

EVALUATION = ReportKind(
    command="evaluate",
    format=FORMAT,
    title="nccr evaluation of ",
    old_report=rb'\{\s*"format_version": \d+,\s*"nccr_version": "[^"]*",\s*"seed"',
)
RATES = (0.01, 0.05)

_FEW = 30
_VARIANTS = ("PGD L2", "PGD targeted", "C&W L2 κ=10", "C&W L∞", "C&W L0")


def report_of(found: Evaluation) -> Report:
    eval_set, domain, common = found.eval_set, found.eval_set.domain, found.eval_set.common_class
    bundle, clean = eval_set.bundle, eval_set.clean
    rates = rates_of(bundle)
    accuracy = eval_set.labels.accuracy(eval_set.rows, clean.prediction)
    report = {
        "format_version": EVALUATION.format,
        "seed": eval_set.seed,
        "minutes": eval_set.budget.minutes,
        "fpr": bundle.calibration.fpr,
        "rates": rates,
        "threshold_noise": threshold_noise(bundle.calibration),
        "rows": {
            "given": len(eval_set.data),
            "judged": len(clean),
            "fitted": eval_set.left_out["fitted"],
            "duplicate": eval_set.left_out["duplicate"],
            "skipped": len(eval_set.data.skipped),
        },
        "notes": eval_set.data.notes,
        "data": data_report(clean.prediction, bundle.probe.model_spec.classes, accuracy),
        "sizes": "standard deviations"
        if isinstance(domain, TableDomain)
        else "shares of the range",
        "epsilons": found.epsilons,
        "model_sha256": bundle.model_sha256,
        "aimed_at": None if common is None else eval_set.class_name(common),
        "heads": [scaled.name for scaled in bundle.scorer.heads],
        "clean": _flagged(clean, bundle),
        "classes": _classes(eval_set),
        "corruptions": [
            {"name": each.corruption.name, "mild": each.corruption.mild}
            | _flagged(each.verdicts, bundle)
            for each in found.corrupted
        ],
        "attacks": [attack_report(outcome, eval_set) for outcome in found.outcomes],
        "adaptive": [
            {"attacker": each.attacker, "budget": domain.stated(each.epsilon)}
            | {"name": domain.describe(each.epsilon)}
            | evasion_report(each.outcome, rates)
            for each in found.evasions
        ],
        "not_run": found.missed,
    }
    return report | {
        "warnings": [*_warnings(report, eval_set), *found.notes, *eval_set.data.warnings()]
    }


def rates_of(bundle: Bundle) -> list[float]:
    """The usual rates that its calibration can reach, and its own."""
    reached = (rate for rate in RATES if len(bundle.calibration.scores) >= rows_needed(rate))
    return sorted({*reached, bundle.calibration.fpr})


def attack_report(outcome: AttackOutcome, eval_set: EvaluationSet) -> Report:
    hits, calibration = outcome.successes, eval_set.bundle.calibration
    return {
        "name": outcome.name,
        "family": outcome.family,
        "seen_at_fit": _seen(outcome, eval_set.bundle),
        "held_out": outcome.family in HELD_OUT,
        "success": share(np.arange(outcome.tried) < len(hits)),
        "auroc": auroc_report(eval_set.clean.score, hits.score),
        **_flagged(hits, eval_set.bundle),
        "flagged_with_luck": share(hits.p_value <= calibration.fpr * threshold_noise(calibration)),
        "median_size": outcome.gallery.median_size,
    }


def evasion_report(outcome: AttackOutcome, rates: Sequence[float]) -> Report:
    """Shares of all the rows tried: one that did not fool the model has not evaded."""
    tried, hits = np.arange(outcome.tried), outcome.successes
    return {
        "success": share(tried < len(hits)),
        "evaded": {key(rate): share(tried < (hits.p_value > rate).sum()) for rate in rates},
    }


def _flagged(verdicts: Verdicts, bundle: Bundle) -> Report:
    fired = verdicts.head[verdicts.p_value <= bundle.calibration.fpr]
    return {
        "flagged": {key(rate): share(verdicts.p_value <= rate) for rate in rates_of(bundle)},
        "heads": dict(Counter(fired.tolist()).most_common()),
    }


def _seen(outcome: AttackOutcome, bundle: Bundle) -> str:
    """`yes`, `no`, `related` for another norm or aim of an attack that it saw, or `unknown`."""
    if outcome.family == OWN_SAMPLES:
        return "unknown"
    if not any(name.startswith(outcome.family) for name in bundle.recipe["attacks"]):
        return "no"
    return "related" if outcome.name.startswith(_VARIANTS) else "yes"


def _classes(eval_set: EvaluationSet) -> list[Report]:
    """By label where a row has one, else by the model's answer."""
    labels = eval_set.labels.indices[eval_set.rows]
    classes = np.where(labels == UNKNOWN, eval_set.clean.prediction, labels)
    return [
        {"class": index, "name": eval_set.class_name(index)}
        | _flagged(eval_set.clean[classes == index], eval_set.bundle)
        for index in np.unique(classes).tolist()
    ]


def _warnings(report: Report, eval_set: EvaluationSet) -> list[str]:
    fpr = report["fpr"]
    wrong = eval_set.labels.contradiction(eval_set.rows, eval_set.clean.prediction)
    is_table = eval_set.bundle.table is not None
    doubts = [wrong] if wrong else data_warnings(report["data"], is_table=is_table)
    # That a few clean rows miss a class says nothing of the bundle.
    warnings = [*eval_set.labels.notes, *(w for w in doubts if not w.startswith("The data covers"))]
    alarms = report["clean"]["flagged"][key(fpr)]
    if alarms["interval"][0] > 2 * fpr:
        warnings.append(
            f"{alarms['rate']:.1%} of the clean rows were flagged, not {100 * fpr:g}%, which "
            "inflates every share caught. Check their preprocessing, or run nccr calibrate."
        )
    if missing := [f"{rate:.0%}" for rate in RATES if rate not in report["rates"]]:
        warnings.append(f"Too few rows set this bundle's threshold for a rate of {missing[0]}.")
    if missed := report["not_run"]:
        warnings.append(f"Raise --budget. There was no time for: {'; '.join(missed)}.")
    few = [a["name"] for a in report["attacks"] if a["success"]["count"] < _FEW]
    few += ["the adaptive attacks"] * any(a["success"]["rows"] < _FEW for a in report["adaptive"])
    if few:
        warnings.append(
            f"Under {_FEW} rows count, so the figures are rough, for: {'; '.join(few)}."
        )
    if report["adaptive"] and max(a["success"]["rate"] for a in report["adaptive"]) < 0.5:
        warnings.append("The adaptive attacks seldom fooled the model. Try a larger --epsilon.")
    return warnings
