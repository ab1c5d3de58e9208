"""Decide whether a release may ship. A gate fails on what chance cannot explain.

It also fails if it could not be measured, since a pass would then say nothing.
"""

from collections.abc import Sequence

from scipy import stats

from ...toolkit.lists import first_few
from ...toolkit.shares import FEWEST_FOR_A_SHARE
from ...training.fitting.report import Report
from .baseline import side_by_side
from .headlines import key, percent
from .options import EvaluateOptions

_CHANCE = 0.05
"""At most this share of the releases that just meet a gate fail it, over all its figures."""
_REFIT_LOSS = 0.05
"""Beside their thresholds, two fits of one model differ by about this much, for their secrets."""
_TO_NAME = 4


def gates_of(report: Report, options: EvaluateOptions, baseline: Report | None) -> Report:
    """The report's keys `gates` and `baseline`."""
    gates, compared = [], None
    if options.min_caught is not None:
        gates.append(_min_caught(report, options.min_caught))
    if options.max_false_alarms is not None:
        gates.append(_max_false_alarms(report, options.max_false_alarms))
    if baseline:
        figures = _with_verdicts(side_by_side(baseline, report), baseline["fpr"], report)
        gates.append(_no_worse(figures))
        compared = {"fpr": baseline["fpr"], "model_sha256": baseline["model_sha256"]}
        compared["figures"] = figures
    return {"gates": gates, "baseline": compared}


def _gate(name: str, failures: Sequence[str], success: str) -> Report:
    reasons = list(failures) or [success]
    return {"name": name, "passed": not failures, "reasons": reasons}


def _min_caught(report: Report, least: float) -> Report:
    shares = {each["name"]: each["flagged"][key(report["fpr"])] for each in report["attacks"]}
    shares = {name: share for name, share in shares.items() if share["rows"]}
    failures = [
        f"{name}: {_text(share)} caught"
        for name, share in shares.items()
        if stats.binom.cdf(share["count"], share["rows"], least) < _CHANCE / len(shares)
    ]
    judged = {name: s for name, s in shares.items() if s["rows"] >= FEWEST_FOR_A_SHARE}
    failures += _too_few(len(judged))
    if missed := [name for name in report["not_run"] if not name.startswith("Adaptive")]:
        failures.append(f"not measured: raise --budget for {first_few(missed, _TO_NAME)}")
    lowest = min(judged, key=lambda name: judged[name]["rate"], default="")
    success = lowest and f"the lowest is {lowest}: {_text(judged[lowest])} caught"
    if judged and judged[lowest]["rate"] < least:
        success += ", which chance can explain"
    if few := [each["name"] for each in report["attacks"] if each["name"] not in judged]:
        success += f". Too few fooled the model to judge {first_few(few, _TO_NAME)}"
    return _gate(f"--min-caught {least:g}", failures, success)


def _max_false_alarms(report: Report, most: float) -> Report:
    share = report["clean"]["flagged"][key(report["fpr"])]
    found = f"{_text(share, 1)} of the clean rows were flagged"
    failures = [found] * bool(stats.binom.sf(share["count"] - 1, share["rows"], most) < _CHANCE)
    if most and share["rows"] * most < 1:
        failures.append(f"not measured: it takes {1 / most:,.0f} clean rows, and {found}")
    doubt = ", which chance can explain; more rows would tell" * (share["rate"] > most)
    return _gate(f"--max-false-alarms {most:g}", failures, found + doubt)


def _with_verdicts(figures: list[Report], fpr: float, report: Report) -> list[Report]:
    """`worse` is None for a figure that is only shown, or that one of the releases lacks.

    A threshold is set on a sample, and its luck moves the share caught by up to tens of points. So
    an attack is worse only if it would be so with the threshold's luck the other way.
    """
    with_luck = {each["name"]: each["flagged_with_luck"] for each in report["attacks"]}
    is_stricter = report["fpr"] < fpr  # That loss was chosen, and is no luck.

    def is_gated(each: Report) -> bool:
        both = all(each[side] and each[side]["rows"] for side in ("before", "now"))
        return both and (each["kind"] == "caught" or each["name"] == "Clean")

    count = sum(map(is_gated, figures))

    def is_worse(each: Report) -> bool:
        before, caught = each["before"], each["kind"] == "caught"
        now = with_luck[each["name"]] if caught and not is_stricter else each["now"]
        table = [[side["count"], side["rows"] - side["count"]] for side in (now, before)]
        chance = stats.fisher_exact(table, "less" if caught else "greater").pvalue
        matters = now["rate"] > report["threshold_noise"] * max(before["rate"], fpr)
        if caught:
            matters = now["rate"] < before["rate"] - _REFIT_LOSS
        return bool(matters and chance < _CHANCE / count)

    return [each | {"worse": is_worse(each) if is_gated(each) else None} for each in figures]


def _no_worse(figures: list[Report]) -> Report:
    failures = [
        f"{each['name']}: {each['kind']} {_text(each['now'], 1)}, "
        f"against {_text(each['before'], 1)}"
        for each in figures
        if each["worse"]
    ]
    attacks = [each for each in figures if each["kind"] == "caught"]
    judged = [
        each["name"]
        for each in attacks
        if each["worse"] is not None
        and min(each["before"]["rows"], each["now"]["rows"]) >= FEWEST_FOR_A_SHARE
    ]
    if missing := [each["name"] for each in attacks if not each["now"]]:
        failures.append(
            f"not measured: this run lacks {first_few(missing, _TO_NAME)}; give it the baseline's "
            "--attacks, --samples and --epsilon, and enough --budget, or evaluate the earlier "
            "bundle again with these"
        )
    elif attacks:
        failures += _too_few(len(judged))
    success = f"not surely worse on clean rows, or on {len(judged)} of {len(attacks)} attacks"
    success += "; the others have too few rows in one of the releases" * (
        len(judged) < len(attacks)
    )
    lower = [
        f"{each['name']} ({percent(each['now'])}, against {percent(each['before'])})"
        for each in attacks
        if each["name"] in judged and each["now"]["rate"] < each["before"]["rate"] - 2 * _REFIT_LOSS
    ]
    if lower:
        success += (
            f". Less is caught of {first_few(lower, _TO_NAME, '; ')}, which chance can explain. "
            "A threshold from more rows varies less"
        )
    return _gate("--baseline", failures, success)


def _too_few(judged: int) -> list[str]:
    return [
        f"not measured: no attack fooled the model on {FEWEST_FOR_A_SHARE} rows; give more rows, "
        "other --attacks or a larger --epsilon"
    ] * (not judged)


def _text(share: Report, digits: int = 0) -> str:
    if share["rows"] < FEWEST_FOR_A_SHARE:
        return percent(share)
    return f"{percent(share, digits)} ({share['count']:,} of {share['rows']:,})"
