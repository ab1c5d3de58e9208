"""`nccr audit` and `nccr repair`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from ..analysis.backdoors.options import AuditOptions, RepairOptions
from ..detector.runtime.options import RuntimeOptions
from .common.console import print_facts, print_json, print_table, printable, progress_bars, say
from .common.options import JsonOption, ModelArgument, data_argument
from .common.report import print_warnings
from .common.status import end_with

_CLASSES_TO_SHOW = 3


def audit(
    model: ModelArgument,
    data: Annotated[Path, data_argument("Clean rows")],
    folder: Annotated[
        Path, typer.Option("-o", metavar="DIR", help="For index.html and report.json.")
    ],
    options: AuditOptions,
    runtime: RuntimeOptions,
    json: JsonOption = False,
) -> None:
    """Look for a backdoor in a model, without its training set.

    The exit status is 0 for no evidence, 1 for backdoored, and 4 for inconclusive.
    """
    from ..analysis.backdoors.examined import require_gradients

    require_gradients()
    from ..analysis.backdoors.audit.audit import audit_model
    from ..toolkit.reports.folder import PAGE

    with progress_bars(options.budget) as progress:
        report = audit_model(model, data, options, folder, runtime, progress)
    if json:
        print_json(report)
    else:
        say(f"\n{_verdict(report)}\n")
        _print_what_was_read(report)
        _print_classes(report)
        if report["verdict"] == "backdoored":
            say(
                "Look at the trigger on the page, since some clean models are accused too. If it "
                "is real, get another model, or run `nccr repair` on the same model and data.\n"
            )
        else:
            say(
                "\n  ".join(["An audit cannot see:", *(f"- {k}" for k in report["cannot_see"])])
                + "\n"
            )
        say(f"Wrote {folder / PAGE}, and report.json beside it.")
    print_warnings(report)
    end_with(report["verdict"])


def repair(
    model: ModelArgument,
    data: Annotated[Path, data_argument("Clean rows")],
    repaired: Annotated[Path, typer.Option("-o", metavar="MODEL", help="The ONNX file to write.")],
    options: RepairOptions,
    runtime: RuntimeOptions,
    json: JsonOption = False,
) -> None:
    """Train a backdoor out of a model, and audit the result.

    The exit status is that audit's: 0 for no evidence, 1 for backdoored, and 4 for inconclusive.
    """
    from ..analysis.backdoors.examined import require_gradients

    require_gradients()
    from ..analysis.backdoors.repair.repair import repair_model

    with progress_bars() as progress:
        report = repair_model(model, data, repaired, options, runtime, progress)
    if json:
        print_json(report)
    else:
        accuracy = "not known, as the data has no labels"
        if report["accuracy_before"] is not None:
            accuracy = (
                f"{report['accuracy_before']:.1%} before, {report['accuracy_after']:.1%} after"
            )
        say()
        _print_what_was_read(report)
        print_facts(
            [
                ("Audit before", _verdict(report["before"])),
                ("Unlearnt", report["unlearnt"]),
                ("Held out", f"{report['held_out_rows']:,} rows, which the training did not see"),
                ("Accuracy", accuracy),
                ("Same answer", f"on {report['agreement']:.1%} of them"),
                ("Audit after", _verdict(report["after"])),
            ]
        )
        say(f"\nWrote {repaired}. {report['caution']}")
    print_warnings(report)
    end_with(report["after"]["verdict"])


def _verdict(report: Mapping[str, Any]) -> str:
    return f"{report['verdict'].capitalize()}. {report['reason']}"


def _print_what_was_read(report: Mapping[str, Any]) -> None:
    read = [("Read", f"{report['rows']:,} rows"), ("Read as", report["read_as"])]
    print_facts([*read, *(("Note", note) for note in report["notes"])])
    say()


def _class_of(entry: Mapping[str, Any]) -> str:
    number, label = str(entry["class"]), entry["label"]
    return number if label == number else f"{number} ({label})"


def _print_classes(report: Mapping[str, Any]) -> None:
    if not (classes := report["classes"]):
        return
    above = sum(entry["score"] >= report["threshold"] for entry in classes)
    rows = (
        [
            printable(_class_of(entry)),
            f"{entry['score']:.1f}",
            *(f"{search['ratio']:.2f}" for search in entry["searches"].values()),
        ]
        for entry in classes[: max(above, _CLASSES_TO_SHOW)]
    )
    print_table(["Class", "Score", *map(str.capitalize, classes[0]["searches"])], rows)
    say(
        f"These are the highest scores, and the threshold is {report['threshold']:.1f}. The other "
        "columns say how many times easier each search found the class than the rest.\n"
    )
