"""`nccr demo`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..detector.errors import InputError
from ..detector.runtime.options import RuntimeOptions
from .common.console import command_line, print_json, print_table, progress_bars, say
from .common.options import JsonOption
from .common.report import print_warnings

_REASONS = ("adversarial", "atypical")


def demo(
    *,
    folder: Annotated[
        Path, typer.Option("-o", metavar="DIR", help="Where to leave the bundle and the picture.")
    ] = Path("nccr-demo"),
    seed: Annotated[int, typer.Option(min=0, help="Another seed trains another model.")] = 0,
    runtime: RuntimeOptions,
    json: JsonOption = False,
) -> None:
    """Train a backdoored model, scan its data, guard it, attack it, audit it and repair it."""
    from ..toolkit.extras import missing_packages

    if problem := missing_packages("torch", "foolbox", "mlxtend"):
        raise InputError(f"the demo trains a model, and {problem}")
    from ..demo.network import INPUT_NAME
    from ..demo.picture import draw_examples
    from ..demo.stage import set_stage
    from ..demo.traffic import HELD_OUT
    from ..serving.client import ask_reasons, child_sidecar

    with progress_bars() as progress:
        stage = set_stage(folder, seed, runtime, progress)
        reasons = []
        options = (f"--device={runtime.device}", f"--quarantine={stage.quarantine}")
        with child_sidecar(stage.bundle, *options) as ready:
            for number, sent in enumerate(stage.traffic, 1):
                # Each kind of traffic has a caller, from the addresses that are kept for examples.
                caller = [("x-forwarded-for", f"192.0.2.{number}")]
                reasons.append(
                    ask_reasons(
                        ready["grpc"], stage.bundle.stem, INPUT_NAME, sent.x, headers=caller
                    )
                )
                progress("Asking the sidecar", len(reasons), len(stage.traffic))
    picture = stage.picture
    draw_examples(picture, stage.traffic, reasons)

    rows = [
        {"name": sent.name, "sent": len(why), "flagged": int((why != "").sum())}
        | {reason: int((why == reason).sum()) for reason in _REASONS}
        for sent, why in zip(stage.traffic, reasons, strict=True)
    ]
    scanned, repaired = stage.scanned, stage.repaired
    if json:
        files = {"bundle": str(stage.bundle), "picture": str(picture)}
        files["quarantine"] = str(stage.quarantine)
        print_json({"traffic": rows, "scan": asdict(scanned), "repair": asdict(repaired), **files})
    else:
        say(
            f"\nThe model reads {stage.accuracy:.1%} of unseen digits correctly. Its backdoor "
            f"works on {stage.backdoor_success:.1%}.\nThe detector was fitted to flag 1% of clean "
            "digits, and never saw the trigger.\nFew digits set its threshold, so the true rate "
            "can be well above that.\n"
        )
        print_table(
            ["Sent over gRPC", "Requests", "Flagged", *(f"as {reason}" for reason in _REASONS)],
            (
                [
                    sent.name,
                    str(len(why)),
                    f"{(why != '').mean():.1%}",
                    *(str(row[reason]) for reason in _REASONS),
                ]
                for sent, why, row in zip(stage.traffic, reasons, rows, strict=True)
            ),
        )
        say("\nOnly attacks that fooled the model were sent. None of them tried to evade nccr.")
        say(f"The detector never saw an attack like {HELD_OUT}. It learnt from ones like the rest.")
        say("Other attacks pass far more often; `nccr evaluate` tries more of them.")
        say(
            f"\nThe scan of the model's training set says: {scanned.verdict}.\nIt picked out "
            f"{scanned.found} of the {scanned.planted} poisoned digits, and {scanned.mistaken} of "
            f"the {scanned.clean:,} clean ones."
        )
        targets = "".join(f", to class {index}" for index in repaired.targets)
        say(
            "\nThe audit had only the model and clean digits. "
            f"It says: {repaired.verdict}{targets}.\nAfter the repair the backdoor works on "
            f"{repaired.backdoor_success:.1%}, the model reads {repaired.accuracy:.1%} correctly,\n"
            f"and a new audit says: {repaired.verdict_after}."
        )
        say(f"\nExamples: {picture}\nScan:     {scanned.page}\nAudit:    {repaired.page}")
        say(f"Repaired: {repaired.model}\nBundle:   {stage.bundle}")
        say("\nLook at the rows that the sidecar flagged:")
        say(f"  {command_line('review', stage.bundle, stage.quarantine)}")
        say("\nTry next:")
        say(f"  {command_line('check', stage.bundle, stage.triggered)}")
        say(f"  {command_line('serve', stage.bundle)}")
    print_warnings(stage.report)
