"""Print what `evaluate` measured."""

from ...analysis.evaluation.headlines import ATTACKERS, headlines, key, percent, worst_classes
from ...toolkit.shares import FEWEST_FOR_A_SHARE
from .console import print_facts, print_table, printable, say
from .report import Report, sizes_text

_CLASSES = 3
_MARKS = {"yes": "* ", "related": "~ "}


def print_evaluation(report: Report) -> None:
    rates, fpr = [key(rate) for rate in report["rates"]], key(report["fpr"])
    at = [f"at {100 * rate:g}%" for rate in report["rates"]]
    rows, accuracy = report["rows"], report["data"]["accuracy"]
    fitted = f"; left out {rows['fitted']:,} that fitted the bundle" if rows["fitted"] else ""
    print_facts(
        [
            ("Rows", f"{rows['judged']:,} judged of {rows['given']:,}{fitted}"),
            *(("Note", note) for note in report["notes"]),
            ("Accuracy", "unknown (no labels)" if accuracy is None else f"{accuracy:.1%}"),
        ]
    )
    if report["attacks"]:
        say()
        print_table(
            ["Attack", "Fooled", "AUROC", *(f"Caught {rate}" for rate in at), "Main head"],
            (_attack(attack, rates) for attack in report["attacks"]),
        )
        say(sizes_text(report["aimed_at"]))
        if any(attack["held_out"] for attack in report["attacks"]):
            say("! Held out: fit never runs this attack, and nccr was not tuned on it.")
        if any(attack["seen_at_fit"] in _MARKS for attack in report["attacks"]):
            say("* fit saw this attack.  ~ fit saw it with another norm or aim.")
    if report["adaptive"]:
        say()
        print_table(
            ["The attacker has", "Epsilon", "Fooled", *(f"Evaded {rate}" for rate in at)],
            (
                [
                    ATTACKERS[each["attacker"]],
                    each["name"],
                    _count(each["success"]),
                    *(_share(each["evaded"][rate]) for rate in rates),
                ]
                for each in report["adaptive"]
            ),
        )
        say("A row evades if it fools the model and is not flagged.")
    harmless: list[Report] = [
        report["clean"] | {"name": "Clean"},
        *(
            each | {"name": f"  of class {each['name']}"}
            for each in worst_classes(report)[:_CLASSES]
            if each["flagged"][fpr]["count"]
        ),
        *(
            each | {"name": each["name"] + ("" if each["mild"] else " (harsh)")}
            for each in report["corruptions"]
        ),
    ]
    say()
    print_table(
        ["False alarms", "Rows", *at, "Main head"],
        (
            [
                printable(each["name"]),
                f"{each['flagged'][fpr]['rows']:,}",
                *(_share(each["flagged"][rate], digits=1) for rate in rates),
                next(iter(each["heads"]), "-"),
            ]
            for each in harmless
        ),
    )
    say(
        f"'{at[0]}' is the bundle's threshold for that rate of false alarms. In brackets: 95% "
        "intervals. Only the worst classes are shown. Harsh changes are beyond what fit saw. "
        "The main head is the part of the detector that flagged most."
    )
    say()
    for label, figure, detail in headlines(report):
        say(f"{label}: {figure} ({detail})")
    for gate in report.get("gates", []):
        say(f"\nGate {gate['name']}: {'passed' if gate['passed'] else 'FAILED'}")
        for reason in gate["reasons"]:
            say(f"  {reason}")


def _attack(attack: Report, rates: list[str]) -> list[str]:
    mark = "! " if attack["held_out"] else _MARKS.get(attack["seen_at_fit"], "  ")
    return [
        mark + printable(attack["name"]),
        _count(attack["success"]),
        f"{attack['auroc']['value']:.3f}"
        if attack["success"]["count"] >= FEWEST_FOR_A_SHARE
        else "-",
        *(_share(attack["flagged"][rate]) for rate in rates),
        next(iter(attack["heads"]), "-"),
    ]


def _count(share: Report) -> str:
    return f"{share['count']}/{share['rows']}"


def _share(share: Report, *, digits: int = 0) -> str:
    if not share["rows"]:
        return "-"
    if share["rows"] < FEWEST_FOR_A_SHARE:
        return percent(share)
    low, high = (f"{100 * end:.{digits}f}" for end in share["interval"])
    return f"{percent(share, digits)} ({low}-{high})"
