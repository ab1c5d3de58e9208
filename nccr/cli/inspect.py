"""`nccr inspect`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from ..detector.options import Options
from ..detector.preprocessing.options import size_option
from ..detector.runtime.options import RuntimeOptions
from ..toolkit.options import input_option, output_option
from .common.console import print_facts, print_json, say
from .common.options import JsonOption
from .common.report import cost_text, print_report, print_warnings


@dataclass(frozen=True)
class InspectOptions(Options):
    input: str | None = input_option()
    output: str | None = output_option()
    size: Sequence[int] = size_option()


def inspect(
    path: Annotated[
        Path, typer.Argument(metavar="MODEL_OR_BUNDLE", help="An ONNX file, or a bundle.")
    ],
    options: InspectOptions,
    runtime: RuntimeOptions,
    json: JsonOption = False,
) -> None:
    """Show a model's or bundle's inputs, taps, provider and cost, or why it is refused."""
    from ..analysis.inspection import describe

    found = describe(path, runtime, guarded=options.input, output=options.output, size=options.size)
    if json:
        print_json(found)
        return
    is_bundle, inputs, guarded = found["kind"] == "bundle", found["inputs"], found["guarded_inputs"]
    # It stands outside the table, which would fold it on a narrow terminal.
    say(f"Model SHA-256 {found['model_sha256'] or 'not recorded; fit again to record it'}")
    facts = [
        ("Input", _tensors(inputs[:guarded])),
        *([("Unguarded", _tensors(inputs[guarded:]))] if inputs[guarded:] else []),
        ("Outputs", _tensors(found["outputs"])),
        ("Classes", str(found["classes"])),
        ("Taps", "\n".join(f"{t['name']} ({t['channels']} channels)" for t in found["taps"])),
        ("Route", found["route"]),
        ("Provider", found["provider"]),
        *_left_on_cpu(found["left_on_cpu"]),
        ("Cost" if is_bundle else "Probe cost", cost_text(found["cost"])),
    ]
    if is_bundle:
        heads = ", ".join(f"{head['name']} ({head['reason']})" for head in found["heads"])
        if found["fast"]:
            facts.append(("Screen", "a fast bundle: only rows in doubt reach the heads"))
        print_facts(
            [*facts, ("Heads", heads), ("Range", "{:.4g} to {:.4g}".format(*found["range"]))]
        )
        say()
        print_report(found["report"])
        print_warnings(found["report"])
    else:
        print_facts([*facts, ("Opset", str(found["opset"]))])
        if shape := found["assumed_shape"]:
            say(f"The model leaves sizes open. This was on rows of {shape}; fit uses the data's.")
        print_warnings(found)


def _left_on_cpu(ops: dict[str, int] | None) -> list[tuple[str, str]]:
    if ops is None:
        return []
    return [("On the CPU", ", ".join(f"{count} {op}" for op, count in ops.items()) or "no node")]


def _tensors(tensors: list[dict[str, Any]]) -> str:
    def shape(tensor: dict[str, Any]) -> str:
        sizes = ["?" if size < 0 else str(size) for size in tensor["shape"]]
        return ", ".join("n" if axis == tensor["batch_axis"] else s for axis, s in enumerate(sizes))

    return "\n".join(f"{t['name']}: {t['dtype']} [{shape(t)}]" for t in tensors)
