"""Print what `evaluate` measured."""

from ._console import print_facts, print_table, printable, say
from ._report import Report

_CLASSES = 3


def print_evaluation(report: Report) -> None:
    from ..training.evaluation.headlines import ATTACKERS, headlines

    rates, fpr = [f"{rate:g}" for rate in report["rates"]], f"{report['fpr']:g}"
    at = [f"at {100 * rate:g}%" for rate in report["rates"]]
    rows, accuracy = report["rows"], report["data"]["accuracy"]
    fitted = f"; left out {rows['fitted']:,} that fitted the bundle" if rows["fitted"] else ""
    print_facts(
        [
            ("Rows", f"{rows['judged']:,} judged of {rows['given']:,}{fitted}"),
            ("Accuracy", "unknown (no labels)" if accuracy is None else f"{accuracy:.1%}"),
        ]
    )
    classes = sorted(report["classes"], key=lambda c: -c["flagged"][fpr]["interval"][0])
    harmless = [
        report["clean"] | {"name": "Clean"},
        *(each | {"name": f"Class {each['name']}"} for each in classes[:_CLASSES]),
        *report["corruptions"],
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
    say("The classes are those with the most false alarms. In brackets: 95% intervals.")
    if report["attacks"]:
        say()
        print_table(
            ["Attack", "Fooled", "AUROC", *(f"Caught {rate}" for rate in at), "Main head"],
            (_attack(attack, rates) for attack in report["attacks"]),
        )
        say("* fit saw this attack.  + fit saw it with another norm or aim.")
    if report["adaptive"]:
        say()
        print_table(
            ["The attacker has", "Budget", "Fooled", *(f"Evaded {rate}" for rate in at)],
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
    say()
    print_facts((label, f"{figure} ({detail})") for label, figure, detail in headlines(report))


def _attack(attack: Report, rates: list[str]) -> list[str]:
    mark = {"yes": "*", "related": "+"}.get(attack["seen_at_fit"], "")
    return [
        printable(attack["name"]) + mark,
        _count(attack["success"]),
        f"{attack['auroc']['value']:.3f}" if attack["auroc"] else "-",
        *(_share(attack["flagged"][rate]) for rate in rates),
        next(iter(attack["heads"]), "-"),
    ]


def _count(share: Report) -> str:
    return f"{share['count']}/{share['rows']}"


def _share(share: Report, *, digits: int = 0) -> str:
    if not share["rows"]:
        return "-"
    # 199 of 200 must not read as all of them.
    rate = min(share["rate"], 1 - 10 ** (-2 - digits)) if share["rate"] < 1 else 1
    low, high = (f"{100 * end:.{digits}f}" for end in share["interval"])
    return f"{rate:.{digits}%} ({low}-{high})"
