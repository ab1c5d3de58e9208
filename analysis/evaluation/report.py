"""An evaluation as JSON. `docs/evaluate.md` gives the fields."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ... import __version__
from ...detector.bundle.contents import Bundle
from ...detector.calibration import rows_needed
from ...toolkit.data.labels import UNKNOWN
from ...toolkit.statistics import auroc_report
from ...training.fitting.report import Report, data_report, data_warnings, share
from .bench import Bench
from .evaluate import Evaluation
from .headlines import key
from .outcomes import Outcome
from .samples import FAMILY as OWN_SAMPLES
from .verdicts import Verdicts

FORMAT_VERSION = 1
RATES = (0.01, 0.05)

_FEW = 30
_VARIANTS = ("PGD L2", "PGD targeted", "C&W L2 κ=10", "C&W L∞", "C&W L0")


def report_of(found: Evaluation) -> Report:
    bench, describe = found.bench, found.bench.domain.describe
    bundle, clean = bench.bundle, bench.clean
    rates = rates_of(bundle)
    accuracy = bench.labels.accuracy(bench.rows, clean.prediction)
    report = {
        "format_version": FORMAT_VERSION,
        "nccr_version": __version__,
        "seed": bench.seed,
        "minutes": bench.budget.minutes,
        "fpr": bundle.calibration.fpr,
        "rates": rates,
        "rows": {
            "given": len(bench.data),
            "judged": len(clean),
            "fitted": bench.left_out["fitted"],
            "duplicate": bench.left_out["duplicate"],
            "skipped": len(bench.data.skipped),
        },
        "notes": bench.data.notes,
        "data": data_report(clean.prediction, bundle.probe.model_spec.classes, accuracy),
        "heads": [scaled.name for scaled in bundle.scorer.heads],
        "clean": _flagged(clean, bundle),
        "classes": _classes(bench),
        "corruptions": [
            {"name": each.corruption.name, "mild": each.corruption.mild}
            | _flagged(each.verdicts, bundle)
            for each in found.corrupted
        ],
        "attacks": [attack_report(outcome, bench) for outcome in found.outcomes],
        "adaptive": [
            {"attacker": each.attacker, "budget": each.budget, "name": describe(each.budget)}
            | evasion_report(each.outcome, rates)
            for each in found.evasions
        ],
        "not_run": found.missed,
    }
    return report | {"warnings": [*_warnings(report, bench), *found.notes, *bench.data.warnings()]}


def rates_of(bundle: Bundle) -> list[float]:
    """The usual rates that its calibration can reach, and its own."""
    reached = (rate for rate in RATES if len(bundle.calibration.scores) >= rows_needed(rate))
    return sorted({*reached, bundle.calibration.fpr})


def attack_report(outcome: Outcome, bench: Bench) -> Report:
    hits = outcome.successes
    return {
        "name": outcome.name,
        "family": outcome.family,
        "seen_at_fit": _seen(outcome, bench.bundle),
        "success": share(np.arange(outcome.tried) < len(hits)),
        "auroc": auroc_report(bench.clean.score, hits.score),
        **_flagged(hits, bench.bundle),
        "median_size": outcome.gallery.median_size,
    }


def evasion_report(outcome: Outcome, rates: Sequence[float]) -> Report:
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


def _seen(outcome: Outcome, bundle: Bundle) -> str:
    """`yes`, `no`, `related` for another norm or aim of an attack that it saw, or `unknown`."""
    if outcome.family == OWN_SAMPLES:
        return "unknown"
    if bundle.recipe:
        names = bundle.recipe["attacks"]
    elif "attacks" in bundle.report:
        names = [attack["name"] for attack in bundle.report["attacks"]]
    else:  # From format 1, and calibrated since.
        return "no" if outcome.family in ("Square", "HopSkipJump", "FAKEBOB") else "unknown"
    if not any(name.startswith(outcome.family) for name in names):
        return "no"
    return "related" if outcome.name.startswith(_VARIANTS) else "yes"


def _classes(bench: Bench) -> list[Report]:
    """By label where a row has one, else by the model's answer."""
    labels = bench.labels.indices[bench.rows]
    classes = np.where(labels == UNKNOWN, bench.clean.prediction, labels)
    return [
        {"class": index, "name": bench.class_name(index)}
        | _flagged(bench.clean[classes == index], bench.bundle)
        for index in np.unique(classes).tolist()
    ]


def _warnings(report: Report, bench: Bench) -> list[str]:
    fpr = report["fpr"]
    wrong = bench.labels.contradiction(bench.rows, bench.clean.prediction)
    doubts = [wrong] if wrong else data_warnings(report["data"])
    # That a few clean rows miss a class says nothing of the bundle.
    warnings = [*bench.labels.notes, *(w for w in doubts if not w.startswith("The data covers"))]
    if bench.bundle.scorer.screen:
        warnings.append(
            "This is a fast bundle. The adaptive attacks aim only at its heads, and one that aimed "
            "at its screen could be caught less often than is shown."
        )
    alarms = report["clean"]["flagged"][key(fpr)]
    if alarms["interval"][0] > 2 * fpr:
        warnings.append(
            f"{alarms['rate']:.1%} of the clean rows were flagged, not {100 * fpr:g}%, which "
            "inflates every share caught. Check their preprocessing, or run nccr calibrate."
        )
    if missing := [f"{rate:.0%}" for rate in RATES if rate not in report["rates"]]:
        warnings.append(f"Too few rows set this bundle's threshold for a rate of {missing[0]}.")
    if not len(bench.bundle.calibrated_on):
        warnings.append(
            "This bundle does not record which rows set its threshold. If they are in this data, "
            "the false alarms are no test of it."
        )
    if missed := report["not_run"]:
        warnings.append(f"Raise --budget. There was no time for: {', '.join(missed)}.")
    few = [a["name"] for a in report["attacks"] if a["success"]["count"] < _FEW]
    few += ["the adaptive attacks"] * any(a["success"]["rows"] < _FEW for a in report["adaptive"])
    if few:
        warnings.append(
            f"Under {_FEW} rows count, so the figures are rough, for: {', '.join(few)}."
        )
    if report["adaptive"] and max(a["success"]["rate"] for a in report["adaptive"]) < 0.5:
        warnings.append("The adaptive attacks seldom fooled the model. Try a larger --epsilon.")
    return warnings
