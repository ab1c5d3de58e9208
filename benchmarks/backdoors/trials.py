"""Audit and repair the zoo's models as a user would, with default options. Results are cached."""

import time
import warnings
from typing import Any

import nccr
from benchmarks.backdoors.members import Member
from benchmarks.backdoors.peers import peer_targets


def audited(member: Member) -> dict[str, Any]:
    """The audit's report."""

    def audit() -> dict[str, Any]:
        specimen = member.specimen()
        with warnings.catch_warnings(action="ignore"):
            return nccr.audit(specimen.path, specimen.data(), threads=1).report

    report: dict[str, Any] = member.results.json(f"{member.name}, audit", audit)
    return report


def by_peers(member: Member) -> dict[str, int | None]:
    name = f"{member.name}, peers"
    found: dict[str, int | None] = member.results.json(
        name, lambda: peer_targets(member.specimen())
    )
    return found


def repaired(member: Member) -> dict[str, Any]:
    """The repair's report, and what the new file does with the real trigger."""

    def repair() -> dict[str, Any]:
        specimen, path = member.specimen(), member.results.path(f"{member.name}, repaired.onnx")
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            report = nccr.repair(specimen.path, specimen.data(), path, threads=1).report
        seconds = time.perf_counter() - start
        return {"report": report, "seconds": seconds, "measured": vars(specimen.measure(path))}

    found: dict[str, Any] = member.results.json(f"{member.name}, repair", repair)
    return found
