"""The few figures that sum up a report. Each is the one that is most surely bad."""

from ..fitting.report import Report

ATTACKERS = {"bundle": "Your bundle", "model": "The model, and their own bundle"}


def headlines(report: Report) -> list[tuple[str, str, str]]:
    """A label, a figure and a detail for each."""
    fpr, percent = f"{report['fpr']:g}", f"{100 * report['fpr']:g}%"
    clean = report["clean"]["flagged"][fpr]
    found = [("False alarms", f"{clean['rate']:.1%}", f"on clean rows; {percent} is promised")]
    if attacks := [attack for attack in report["attacks"] if attack["auroc"]]:
        worst = min(attacks, key=lambda attack: attack["flagged"][fpr]["interval"][1])
        caught = worst["flagged"][fpr]
        detail = f"{worst['name']}, {caught['count']} of {caught['rows']} at {percent}"
        found.append(("Least caught of the plain attacks", f"{caught['rate']:.0%}", detail))
    for attacker, label in (
        ("model", "Evade with the model"),
        ("bundle", "Evade with your bundle"),
    ):
        if entries := [entry for entry in report["adaptive"] if entry["attacker"] == attacker]:
            worst = max(entries, key=lambda entry: entry["evaded"][fpr]["interval"][0])
            evaded = worst["evaded"][fpr]
            detail = f"budget {worst['name']}, {evaded['count']} of {evaded['rows']} at {percent}"
            found.append((label, f"{evaded['rate']:.0%}", detail))
        else:
            found.append((label, "Not measured", "assume that most do"))
    return found
