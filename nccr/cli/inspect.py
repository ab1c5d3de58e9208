"""`nccr inspect`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ._console import print_facts, print_json, say
from ._options import DeviceOption, JsonOption, OutputOption
from ._report import cost_text, print_report, print_warnings


def inspect(
    path: Annotated[
        Path, typer.Argument(metavar="MODEL_OR_BUNDLE", help="An ONNX file, or a bundle.")
    ],
    output: OutputOption = None,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Show a model's or bundle's inputs, taps, provider and cost, or why it is refused."""
    from ..detector.runtime.session import Placement
    from ..training.inspection import describe

    found = describe(path, Placement(device), output=output)
    if json:
        print_json(found)
        return
    is_bundle = found["kind"] == "bundle"
    facts = [
        ("Input", _tensors(found["inputs"])),
        ("Outputs", _tensors(found["outputs"])),
        ("Classes", str(found["classes"])),
        ("Taps", "\n".join(f"{t['name']} ({t['channels']} channels)" for t in found["taps"])),
        ("Route", found["route"]),
        ("Provider", found["provider"]),
        ("Cost" if is_bundle else "Probe cost", cost_text(found["cost"])),
    ]
    if is_bundle:
        heads = ", ".join(f"{head['name']} ({head['reason']})" for head in found["heads"])
        print_facts(
            [*facts, ("Heads", heads), ("Range", "{:.4g} to {:.4g}".format(*found["range"]))]
        )
        say()
        print_report(found["report"])
        print_warnings(found["report"])
    else:
        print_facts([*facts, ("Opset", str(found["opset"]))])
        if found["sizes_assumed"]:
            say("The model leaves some input sizes open. These are guesses; fit uses the data's.")


def _tensors(tensors: list[dict[str, Any]]) -> str:
    def shape(sizes: list[int]) -> str:
        return ", ".join(["n", *map(str, sizes[1:])])

    return "\n".join(f"{t['name']}: {t['dtype']} [{shape(t['shape'])}]" for t in tensors)
