"""`nccr check-gpu`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from ..detector.errors import InputError
from ..detector.runtime.options import RuntimeOptions
from ..toolkit.data.splits import Selection
from .common.console import print_facts, print_json, progress_bars, say
from .common.options import BundleArgument, JsonOption, data_argument
from .common.status import FOUND, Finding


def check_gpu(
    bundle: BundleArgument,
    data: Annotated[Path, data_argument("Rows to judge on both devices")],
    *,
    selection: Selection,
    runtime: RuntimeOptions,
    cuda_graphs: Annotated[bool, typer.Option(help="Run as serve --cuda-graphs does.")] = False,
    json: JsonOption = False,
) -> None:
    """Check that a GPU gives the CPU's verdicts, and show what they cost there.

    The exit status is 1 if a verdict differs by more than rounding explains.
    """
    from ..analysis.gpu_check import compare_devices
    from ..detector.detector import load_detector, probe_of
    from ..detector.runtime.devices import choose
    from ..toolkit.data.opening import open_for_bundle

    if runtime.device == "cpu":
        raise InputError("check-gpu sets a GPU beside the CPU; give --device cuda or tensorrt")
    # With `auto` a GPU that fails would give way to the CPU, which always agrees with itself.
    device = "cuda" if runtime.device == "auto" else runtime.device
    try:
        choose(device)
    except InputError as error:
        raise InputError(f"there is no GPU to check: {str(error).partition(';')[0]}") from error
    gpu = load_detector(bundle, replace(runtime, device=device, cuda_graphs=cuda_graphs))
    cpu = load_detector(bundle, replace(runtime, device="cpu"))
    with progress_bars() as progress:
        found, costs = compare_devices(cpu, gpu, open_for_bundle(cpu, data, selection), progress)
    provider = probe_of(gpu).target.provider
    if json:
        facts = {"device": device, "provider": provider, "agrees": found.holds, **asdict(found)}
        print_json(facts | {"cost": [asdict(cost) for cost in costs]})
    else:
        close = f", {found.close_calls:,} of them at the threshold" * bool(found.different_verdicts)
        times = (
            f"{c.rows} {'row' if c.rows == 1 else 'rows'}: {c.gpu_guarded_ms:.3g} ms, "
            f"{c.gpu_guarded_ms / c.gpu_bare_ms:.2f} times the bare model; "
            f"{c.cpu_guarded_ms:.3g} ms on the CPU"
            for c in costs
        )
        print_facts(
            [
                ("Device", f"{device} ({provider})"),
                ("Rows", f"{found.rows:,}"),
                ("Flagged", f"{found.flagged_on_gpu:,}, and {found.flagged_on_cpu:,} on the CPU"),
                ("Other verdicts", f"{found.different_verdicts:,}{close}"),
                ("Other reasons", f"{found.different_reasons:,}"),
                ("Other classes", f"{found.different_classes:,}"),
                ("Logits", f"differ by at most {found.largest_logit_difference:.2g}"),
                ("Cost", "\n".join(times)),
            ]
        )
        say(
            "The GPU gives the CPU's verdicts."
            if found.holds
            else "The GPU gives other verdicts. Serve on the CPU, or fit again on this GPU."
        )
    if not found.holds:
        raise Finding(FOUND)
