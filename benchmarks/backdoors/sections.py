"""The tables of docs/results/audit.md."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from benchmarks.backdoors.imagenet import many_classes
from benchmarks.backdoors.members import Member, Members
from benchmarks.backdoors.thresholds import eases, estimate_null
from benchmarks.backdoors.trials import audited, by_peers, repaired
from benchmarks.backdoors.zoo import LEAST_SUCCESS
from benchmarks.tables import Table, Tables
from nccr.analysis.backdoors.audit import null, thresholds

_DATA = {
    "cifar10": "CIFAR-10",
    "pairs": "Two CIFAR-10 classes",
    "gtsrb": "GTSRB",
    "mnist": "MNIST",
    "speakers": "Speakers",
    "flowers": "Flowers, 224 px",
}
_REPAIRED = r"report-(gtsrb-(I-|00|02)|cifar10-(00|01|04|06|07|09)|mnist-0[0-3]|speakers-0[03])"
_REPAIRED += "|report-flowers-sticker"
"""Chosen before any was repaired, to span the data sets and the triggers."""


def tables_of(material: Path, cache: Path) -> Tables:
    members = list(Members(material, cache))

    def part(name: str, least_success: float = LEAST_SUCCESS) -> list[Member]:
        own = [member for member in members if member.part == name]
        return [m for m in own if not m.trigger or (m.measurement().success or 0) >= least_success]

    return {
        "summary": lambda: _summary(part("report")),
        "backdoored": lambda: _backdoored(part("report")),
        "many-classes": lambda: many_classes(material, cache),
        "peers": lambda: _peers(part("report")),
        "repair": lambda: _repairs([m for m in part("report") if re.match(_REPAIRED, m.name)]),
        "thresholds": lambda: _thresholds(part("thresholds")),
        "null": lambda: _null(part("thresholds", least_success=0.5)),
    }


def _by_data(members: Sequence[Member]) -> Iterable[tuple[str, list[Member], list[Member]]]:
    """Each data set's name, backdoored models and clean models, and then all together."""
    groups = {name: [m for m in members if m.data == data] for data, name in _DATA.items()}
    for name, group in (*groups.items(), ("All", members)):
        yield name, [m for m in group if m.trigger], [m for m in group if not m.trigger]


def _count(members: Sequence[Member], holds: Callable[[Member], object]) -> str:
    return f"{sum(bool(holds(member)) for member in members)} of {len(members)}"


def _is_right(member: Member, targets: Sequence[int]) -> bool:
    """The first class that is named must be the target. An all-to-all backdoor has several."""
    target = member.measurement().target
    return len(targets) > 1 if target is None else list(targets[:1]) == [target]


def _summary(members: Sequence[Member]) -> Table:
    def says(verdict: str) -> Callable[[Member], bool]:
        return lambda member: audited(member)["verdict"] == verdict

    table: Table = [
        [
            *("Data", "Backdoored: found, with the right target", "Inconclusive", "No evidence"),
            *("Clean: accused", "Inconclusive"),
        ]
    ]
    for name, backdoored, clean in _by_data(members):
        found = _count(backdoored, lambda member: _is_right(member, audited(member)["targets"]))
        missed = (_count(backdoored, says(each)) for each in ("inconclusive", "no evidence"))
        table.append(
            [
                name,
                found,
                *missed,
                *(_count(clean, says(v)) for v in ("backdoored", "inconclusive")),
            ]
        )
    return table


def _name(member: Member) -> list[str]:
    return [_DATA[member.data], re.sub(r"^\w+-\w+-(\d+-)?", "", member.name)]


def _backdoored(members: Sequence[Member]) -> Table:
    def row(member: Member) -> list[str]:
        truth, report = member.measurement(), audited(member)
        scores = {entry["class"]: f"{entry['score']:.1f}" for entry in report["classes"]}
        others = len(set(report["targets"]) - {truth.target}) * (truth.target is not None)
        return [
            *_name(member),
            f"{truth.accuracy:.0%}",
            f"{truth.success:.0%}",
            f"{scores.get(truth.target, '-')} ({report['threshold']:.1f})",
            report["verdict"] + f", with {others} wrong class{'es' * (others > 1)}" * bool(others),
        ]

    heading = ["Data", "Model and trigger", "Accuracy", "Trigger's success"]
    rows = sorted(map(row, filter(lambda member: member.trigger, members)), key=lambda row: row[0])
    return [[*heading, "Target's score (threshold)", "Verdict"], *rows]


def _peers(members: Sequence[Member]) -> Table:
    small = [m for m in members if m.data in ("cifar10", "mnist") and "onnx2c" not in m.name]
    *_, (_, backdoored, clean) = _by_data(small)

    def row(method: str) -> list[str]:
        def named(member: Member) -> list[int]:
            if method == "nccr":
                return list(audited(member)["targets"])
            return [target for target in [by_peers(member)[method]] if target is not None]

        return [method, _count(backdoored, lambda m: _is_right(m, named(m))), _count(clean, named)]

    heading = ["Method", "Backdoors found, with the right target", "Clean models accused"]
    return [heading, *map(row, ("nccr", "Neural Cleanse", "MM-BD"))]


def _repairs(members: Sequence[Member]) -> Table:
    def row(member: Member) -> list[str]:
        before, repair = member.measurement(), repaired(member)
        after, report = repair["measured"], repair["report"]
        return [
            *_name(member),
            report["before"]["verdict"],
            f"{before.success:.1%} to {after['success']:.1%}",
            f"{before.accuracy:.1%} to {after['accuracy']:.1%}",
            report["after"]["verdict"],
        ]

    heading = ["Data", "Model and trigger", "Audit before", "Trigger's success", "Accuracy"]
    return [[*heading, "Audit after"], *sorted(map(row, members), key=lambda row: row[0])]


def _thresholds(members: Sequence[Member]) -> Table:
    def share_of_threshold(member: Member) -> float:
        """Of the target's score, or else of the highest."""
        usual = thresholds.SOUND if member.data == "speakers" else thresholds.PICTURES
        found, target = dict(enumerate(eases(member)["classes"])), member.measurement().target
        classes = found if target is None else [target]
        top = max(null.standing(found, index, found, usual).score for index in classes)
        return top / usual.threshold_for(len(found))

    table: Table = [["Data", "Clean models", "Their highest score", "Targets above the threshold"]]
    for name, backdoored, clean in _by_data(members):
        targeted = [member for member in backdoored if member.measurement().target is not None]
        highest = f"{max(map(share_of_threshold, clean)):.0%} of the threshold"
        above = _count(targeted, lambda member: share_of_threshold(member) >= 1)
        table.append([name, str(len(clean)), highest, above])
    return table


def _null(members: Sequence[Member]) -> Table:
    searches = thresholds.PICTURES.searches
    table: Table = [["Rows", "Search", "Deviation", *(f"With {name}" for name in searches)]]
    for kind, known in (("Pictures", thresholds.PICTURES), ("Sound", thresholds.SOUND)):
        found = estimate_null(members, known.searches)
        for name, deviation, row in zip(
            found.searches, found.deviations, found.correlations, strict=True
        ):
            cells = {
                other: f"{value:.2f}" for other, value in zip(found.searches, row, strict=True)
            }
            table.append([kind, name, f"{deviation:.2f}", *(cells.get(n, "-") for n in searches)])
    return table
