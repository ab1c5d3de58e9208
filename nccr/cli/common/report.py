"""Print what `fit` or `calibrate` measured."""

from typing import Any

from ...toolkit.lists import first_few
from ...toolkit.shares import FEWEST_FOR_A_SHARE
from .console import print_facts, print_table, printable, say, warn

Report = dict[str, Any]

_CLASSES_TO_NAME, _COLUMNS_TO_NAME = 6, 40
_HARMLESS = {
    "clean": "Clean",
    "resizing": "Resized in other ways",
    "noise": "With mild noise",
    "heavy noise": "With heavy noise",
    "retouching": "Retouched",
    "rounding": "Rounded",
}


def print_report(report: Report) -> None:
    if weakness := report.get("weakness"):
        say(f"{weakness}\n")
    threshold = report["threshold"]
    promise = (
        f"{100 * threshold['fpr']:g}% false alarms, from {threshold['rows']:,} rows "
        f"(true rate {_interval(threshold['interval'])})"
    )
    if threshold.get("framings", 1) > 1:
        promise += f"\nunder the worst of {threshold['framings']} ways in which clients resize"
    if classes := threshold.get("classes"):
        named = first_few([f"'{name}'" for name in classes], _CLASSES_TO_NAME)
        promise += f"\nclasses with a threshold of their own: {named}"
    if "attacks" in report:
        print_facts([*_data_facts(report), ("Threshold", promise)])
        _print_held_out(report)
    else:
        print_facts([("Threshold", promise), *_calibration_facts(report)])
        _print_detection(report.get("detection", []))


def print_warnings(report: Report, *, about: str | None = None) -> None:
    for warning in report["warnings"]:
        warn(warning if about is None else f"{about}: {warning}")


def cost_text(cost: Report) -> str:
    text = (
        f"{cost['guarded_ms']:.2f} ms a row on one thread, "
        f"{cost['ratio']:.1f} times the bare model's {cost['bare_ms']:.2f} ms"
    )
    if "plain_ratio" not in cost:
        return text
    return (
        f"{text}, on clean traffic\n{cost['doubted_ratio']:.1f} times for a row in doubt; "
        f"{cost['plain_ratio']:.1f} times without --fast"
    )


def sizes_text(aimed_at: str | None) -> str:
    """What the attacks' sizes mean. `aimed_at` is the commonest class of a table."""
    if aimed_at is None:
        return "Sizes are shares of the data's range."
    return (
        f"Unless they say otherwise, the attacks start from the rarer classes and aim at class "
        f"'{aimed_at}'. Sizes are in standard deviations (SD) of each column. Whole numbers stay "
        "whole, values stay within their range, and categories are not changed."
    )


def _table_facts(table: Report) -> list[tuple[str, str]]:
    named = {"Guarded": table["guarded"], "Categories": table["categories"]}
    return [(role, first_few(names, _COLUMNS_TO_NAME)) for role, names in named.items() if names]


def _data_facts(report: Report) -> list[tuple[str, str]]:
    rows, data = report["rows"], report["data"]
    parts = {
        "to train": rows["training"] + rows["tuning"],
        "to calibrate": rows["calibration"],
        "held out": rows["held_out"],
    }
    parts["unused"] = rows["given"] - sum(parts.values())
    used = ", ".join(f"{count:,} {use}" for use, count in parts.items() if count)
    accuracy = "unknown (no labels)" if data["accuracy"] is None else f"{data['accuracy']:.1%}"
    scales = ", ".join(f"{255 * scale:.3g}/255" for scale in report["noise"])
    noise = f"{scales} of the data's range"
    if table := report.get("table"):
        noise = ", ".join(f"{scale:.3g}" for scale in report["noise"]) + " SD of each column"
    after = ", after a filter fitted to the model" if report.get("filter") else ""
    after += ", through the first layers only" if report.get("partial_pass") else ""
    return [
        ("Rows", f"{rows['given']:,} given: {used}"),
        *([("Read as", data["read_as"])] if "read_as" in data else []),
        *(_table_facts(table) if table else []),
        *(("Note", note) for note in report.get("notes", [])),
        ("Accuracy", accuracy),
        (
            "Classes",
            f"{data['classes_predicted']} of {data['classes']} predicted; "
            f"the largest has {data['largest_class_share']:.0%} of the rows",
        ),
        ("Noise", noise + after),
        *([("Second opinion", _opinion_text(o))] if (o := report.get("second_opinion")) else []),
        *([("Fast", _fast_text(report["fast"]))] if report.get("fast") else []),
        *([("Reviewed", _reviewed_text(marked))] if (marked := report.get("reviewed")) else []),
    ]


def _reviewed_text(marked: Report) -> str:
    counts = " and ".join(f"{_count(share)} marked {mark}" for mark, share in marked.items())
    return (
        f"it now flags {counts}\nit learnt from these, so expect less on new rows like them\n"
        "repeats, and rows that set or test the threshold, are not among them"
    )


def _opinion_text(opinion: Report) -> str:
    mistakes = opinion["mistakes_among_false_alarms"]
    agreement = _rate(opinion["agreement"])[0]
    text = f"{opinion['source']}; it agrees with the model on {agreement} of the held-out rows"
    if mistakes["rows"]:
        text += f"\nthe model was itself wrong on {_count(mistakes)} false alarms"
    return text


def _fast_text(fast: Report) -> str:
    saved = f"{_rate(fast['second_pass'])[0]} of the held-out clean rows got the second pass"
    if fast["auroc"] is None:
        return saved
    return (
        f"{saved}\nmean AUROC {fast['auroc']:.3f}, against {fast['auroc_without']:.3f} if all did, "
        "on the kinds of attack that it learnt from; others may lose more"
    )


def _calibration_facts(report: Report) -> list[tuple[str, str]]:
    rows, before = report["rows"], report["flagged_before"]
    facts = [("Before", f"the old threshold flagged {before['rate']:.1%} of them")]
    if left_out := rows["given"] - rows["calibration"]:
        trained = rows["trained_the_heads"]
        outliers = len(report.get("outliers", []))
        parts = {
            "training rows": trained,
            "that score like attacks": outliers,
            "duplicate or unreadable": left_out - trained - outliers,
        }
        facts.append(("Left out", ", ".join(f"{n:,} {why}" for why, n in parts.items() if n)))
    return [*facts, *(("Note", note) for note in report.get("notes", []))]


def _print_detection(attacks: list[Report]) -> None:
    if not attacks:
        say(
            "The bundle holds no scores of attacks, so what this threshold catches is unknown. "
            "nccr evaluate measures it."
        )
        return
    say()
    print_table(
        ["Attacks that fit held out", "Caught before", "Caught now"],
        ([each["name"], _count(each["before"]), _count(each["caught"])] for each in attacks),
    )
    say()


def _print_held_out(report: Report) -> None:
    lines = [(_HARMLESS[name], share) for name, share in report["false_alarms"].items()]
    if worst := report.get("worst_class"):
        lines.insert(1, (f"  worst class: {printable(worst['name'])}", worst))
    say()
    print_table(
        ["Held-out rows", "Rows", "False alarms", "95% interval"],
        ([name, f"{share['rows']:,}", *_rate(share)] for name, share in lines),
    )
    if not report["attacks"]:
        return
    say()
    print_table(
        ["Attacks on them", "Succeeded", "Caught", "95% interval", "AUROC"],
        (
            [
                attack["name"],
                f"{attack['caught']['rows']} of {attack['tried']}",
                *_rate(attack["caught"]),
                f"{attack['auroc']:.3f}" if _is_enough(attack["caught"]) else "-",
            ]
            for attack in report["attacks"]
        ),
    )
    say()
    if not all(_is_enough(attack["caught"]) for attack in report["attacks"]):
        say("Where too few attacks succeeded for a share or an AUROC, only the count is given.")
    say(sizes_text((report.get("table") or {}).get("common_name")))
    say("The heads were trained on these kinds of attack, none of which tries to evade them.")
    say("nccr evaluate runs other kinds, an attacker who adapts, and your own triggers.")


def _rate(share: Report) -> list[str]:
    if _is_enough(share):
        return [f"{share['rate']:.1%}", _interval(share["interval"])]
    return [_count(share) if share["rows"] else "-", "-"]


def _count(share: Report) -> str:
    return f"{share['count']:,} of {share['rows']:,}"


def _is_enough(share: Report) -> bool:
    return bool(share["rows"] >= FEWEST_FOR_A_SHARE)


def _interval(ends: list[float]) -> str:
    digits = 1 if ends[1] >= 0.01 else 3
    return f"{ends[0]:.{digits}%} to {ends[1]:.{digits}%}"
