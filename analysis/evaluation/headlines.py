"""The few figures that sum up a report. Each is the worst of its kind."""

from ...toolkit.shares import FEWEST_FOR_A_SHARE
from ...training.fitting.report import Report

ATTACKERS = {
    "bundle": "Your bundle",
    "target": "Your bundle, and a class to reach",
    "model": "The model, and their own bundle",
}

Headline = tuple[str, str, str]
"""A label, a figure and a detail."""


def headlines(report: Report) -> list[Headline]:
    fpr = key(report["fpr"])
    attacks = [attack for attack in report["attacks"] if attack["auroc"]]
    held_out = [attack for attack in attacks if attack["held_out"]]
    found = [
        *_worst("Caught, of the worst held-out attack", held_out, fpr),
        *_worst("Caught, of the worst attack that ignores nccr", attacks, fpr),
        _false_alarms(report, fpr),
    ]
    for attacker, label in (("model", "the model"), ("bundle", "your bundle")):
        entries = [entry for entry in report["adaptive"] if entry["attacker"] == attacker]
        found.append((f"Caught, of an attacker who adapts with {label}", *_adaptive(entries, fpr)))
    return found


def key(rate: float) -> str:
    """What a rate's shares are filed under in a report."""
    return f"{rate:g}"


def worst_classes(report: Report) -> list[Report]:
    """First those that most surely have many false alarms."""
    fpr = key(report["fpr"])
    return sorted(report["classes"], key=lambda each: -each["flagged"][fpr]["interval"][0])


def percent(share: Report, digits: int = 0) -> str:
    """199 of 200 must not read as all of them, and nor must 1 of 1."""
    if share["rows"] < FEWEST_FOR_A_SHARE:
        return f"{share['count']} of {share['rows']}"
    rate = min(share["rate"], 1 - 10 ** (-2 - digits)) if share["rate"] < 1 else 1
    return f"{rate:.{digits}%}"


def _worst(label: str, attacks: list[Report], fpr: str) -> list[Headline]:
    if not attacks:
        return []
    worst = min(attacks, key=lambda attack: attack["flagged"][fpr]["rate"])
    caught = worst["flagged"][fpr]
    count = f", {caught['count']} of {caught['rows']}" * (caught["rows"] >= FEWEST_FOR_A_SHARE)
    return [(label, percent(caught), worst["name"] + count)]


def _false_alarms(report: Report, fpr: str) -> Headline:
    worst = max(report["corruptions"], key=lambda each: each["flagged"][fpr]["rate"])
    detail = (
        f"{100 * report['fpr']:g}% was asked for; "
        f"{percent(worst['flagged'][fpr], 1)} under {worst['name']}"
    )
    return "False alarms on clean rows", percent(report["clean"]["flagged"][fpr], 1), detail


def _adaptive(entries: list[Report], fpr: str) -> tuple[str, str]:
    """Of the rows that fooled the model, since the rest were not stopped by the detector."""
    if not any(entry["success"]["count"] for entry in entries):
        cause = "it never fooled the model, so raise --epsilon" if entries else "not run"
        return "Not measured", f"{cause}; assume that none is caught"
    worst = max(
        (entry for entry in entries if entry["success"]["count"]),
        key=lambda entry: entry["evaded"][fpr]["rate"],
    )
    fooled = worst["success"]["count"]
    caught = fooled - worst["evaded"][fpr]["count"]
    share = {"count": caught, "rows": fooled, "rate": caught / fooled}
    return percent(share), f"epsilon {worst['name']}, {caught} of {fooled}"
