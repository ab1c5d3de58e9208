"""Run a bundle's whole graph in torch, for a GPU machine that has no CUDA build of onnxruntime.

It sets the verdicts beside those of onnxruntime on the CPU, and times the graph against the bare
model in the same interpreter. Where onnxruntime has CUDA, use `nccr check-gpu`.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import torch

import nccr
from nccr.detector.detector import bundle_of, check_rows
from nccr.detector.export.whole_model import WholeModel, takes_batches
from nccr.detector.verdict import FLAGGED_OUTPUT
from nccr.toolkit.autodiff.interpreter import Interpreter
from nccr.toolkit.data.opening import open_for_bundle
from nccr.toolkit.timing import median_seconds


@torch.no_grad()
def compare(bundle: Path, data: Path, device: torch.device) -> dict[str, float]:
    torch.backends.cudnn.allow_tf32 = False
    detector = nccr.load(bundle, device="cpu")
    plan = bundle_of(detector).probe
    whole = WholeModel(bundle_of(detector)).build(reason_codes=True)
    names = plan.model_spec.output_names
    guarded = Interpreter(whole, [FLAGGED_OUTPUT.name, *names], device=device)
    bare = Interpreter(onnx.load_from_string(plan.model), names, plan.weights, device)
    rows = differing = 0
    for _, batch in open_for_bundle(detector, data).scan():
        x = torch.tensor(batch.x, dtype=torch.float32)
        flagged = [guarded(part) for part in torch.split(x, len(x) if takes_batches(plan) else 1)]
        differing += int(np.sum(torch.cat(flagged).numpy() != check_rows(detector, batch).flagged))
        rows += len(batch)
    alone, total = median_seconds([partial(each.run, x[:1]) for each in (bare, guarded)], rounds=20)
    return {
        "rows": rows,
        "other verdicts": differing,
        "bare ms": 1000 * alone,
        "ratio": total / alone,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path, help="one whose model has a single input")
    parser.add_argument("data", type=Path)
    parser.add_argument("--device", type=torch.device, default="cuda")
    given = parser.parse_args()
    print(
        "Device:",
        torch.cuda.get_device_name(given.device) if given.device.type == "cuda" else "CPU",
    )
    for name, value in compare(given.bundle, given.data, given.device).items():
        print(f"{name}: {value:g}")
