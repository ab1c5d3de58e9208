"""Use an installed nccr that has no extras. scripts/test-install runs it."""

import json
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
from sklearn.datasets import load_digits

import nccr
from nccr.serving.client import ask_reasons, child_sidecar

assert Path(nccr.__file__).is_relative_to(sys.prefix)
assert not any(map(find_spec, ["torch", "detector", "serving", "toolkit", "training"]))


def run(*arguments):
    program = Path(sys.executable).with_name("nccr")
    return json.loads(subprocess.check_output([program, *arguments, "--json"]))


golden = Path(__file__).with_name("golden") / "format-3.nccr"
expected = np.load(golden.with_suffix(".npz"))
zipfile.ZipFile(golden).extract("model.onnx")
digits = load_digits()
np.save("clean.npy", digits.images[:, None] / 16)
np.savez("labelled.npz", x=digits.images[:, None] / 16, y=digits.target)

assert run("fit", "model.onnx", "clean.npy", "-o", "plain.nccr")["threshold"]["fpr"] == 0.01
assert run("check", "plain.nccr", "clean.npy")["flagged"] < 60
assert run("evaluate", "plain.nccr", "clean.npy", "-o", "report")["rows"]["judged"] > 200
assert "False alarms" in Path("report/index.html").read_text(encoding="utf-8")
assert (
    run("scan", "labelled.npz", "--model", "model.onnx", "-o", "scan")["verdict"] == "no evidence"
)
covered = run("study", "coverage", "model.onnx", "clean.npy", "--train=labelled.npz", "-o", "study")
assert {"model": "model", "measure": "SNAC", "value": 0} in covered["tables"]["coverage"]
with child_sidecar(golden, "--quarantine=flagged") as ready:
    reasons = ask_reasons(ready["grpc"], "format-3", "image", expected["x"])
assert reasons.tolist() == expected["reason"].tolist()
with subprocess.Popen(
    [sys.executable, "-m", "nccr", "review", golden, "flagged", "--json"], stdout=subprocess.PIPE
) as review:
    try:
        address = json.loads(review.stdout.readline())["url"]
        for path in ("", "review.js", "row-0", "flag-0.png", "flagged.zip"):
            assert build_opener(ProxyHandler({})).open(address + path).read()
    finally:
        review.terminate()
print("A plain install fits, checks, evaluates, scans, measures coverage, serves and reviews.")
