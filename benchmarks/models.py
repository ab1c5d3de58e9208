"""Take many models through inspect, fit, check and serve, for docs/results/models.md.

Each model's result is cached, so an interrupted run goes on where it stopped. Only the
costs are measured anew, so that one more run on a quiet machine gives them truly.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from typing import Any

import nccr
from benchmarks.zoo.answers import largest_difference
from benchmarks.zoo.catalogue import Entry, catalogue
from nccr.detector.detector import bundle_of
from nccr.serving.client import child_sidecar
from nccr.toolkit.data.opening import open_for_bundle

REQUESTS = 50
FAMILIES = ("FGSM", "PGD", "DeepFool", "C&W", "JSMA")
GROUPS = ("wild", "exported", "large")

Result = dict[str, Any]


class RefusedError(Exception):
    pass


def run(*arguments: str | Path) -> Any:
    command = [sys.executable, "-m", "nccr", *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise (RefusedError if done.returncode == 2 else RuntimeError)(done.stderr.strip())
    return json.loads(done.stdout)


def measure(entry: Entry, folder: Path) -> Result:
    model, data = entry.files(folder)
    try:
        seen = run("inspect", model)
    except RefusedError as error:
        return {"refused": str(error)}
    if data is None:
        return {"route": seen["route"], "file": str(model)}
    bundle, start = folder / "model.nccr", time.perf_counter()
    report = run(
        "fit", model, data, "-o", bundle, "--seed=0", "--threads=1", *entry.options.split()
    )
    seconds = time.perf_counter() - start

    detector = nccr.load(bundle)
    plan, rows = bundle_of(detector).probe, open_for_bundle(detector, data)
    # Checking all of a large model's data would take as long as the fit.
    checked = run("check", bundle, data)["rows"] if entry.group != "large" else None
    feeds = (row.feed(plan.model_spec.inputs) for _, row in islice(rows.scan(limit=1), REQUESTS))
    with child_sidecar(bundle, "--threads=1") as ready:
        difference = largest_difference(model, ready["grpc"], bundle.stem, feeds)
    found = {
        "file": str(bundle),
        "route": str(plan.route),
        "difference": difference,
        "checked": checked,
    }
    return {**report, **found, "seconds": seconds}


def table_line(name: str, result: Result) -> str:
    if "refused" in result:
        reason = re.sub(r"^error: the model has | \(.*", "", result["refused"], flags=re.DOTALL)
        cells = [f"refused: {reason}"]
    else:
        cost = run("inspect", result["file"])["cost"]
        cells = [
            result["route"].replace(" the untouched model", ""),
            f"{cost['bare_ms']:.2g}" if cost["bare_ms"] < 10 else f"{cost['bare_ms']:.0f}",
            f"{cost['ratio']:.1f}",
        ]
    if "attacks" in result:
        accuracy, clean = result["data"]["accuracy"], result["false_alarms"]["clean"]
        cells += [
            f"{result['difference']:.0e}" if result["difference"] else "0",
            "-" if accuracy is None else f"{accuracy:.0%}",
            f"{clean['count']}/{clean['rows']}",
            *(caught(result["attacks"], family) for family in FAMILIES),
        ]
    return f"| {' | '.join([name, *cells, *['-'] * (6 + len(FAMILIES) - len(cells))])} |"


def caught(attacks: list[Result], family: str) -> str:
    shares = [attack["caught"] for attack in attacks if attack["name"].startswith(family)]
    count, rows = (sum(share[key] for share in shares) for key in ("count", "rows"))
    return "-" if not shares else f"{count / rows:.0%}" if rows >= 30 else f"{count}/{rows}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="the folder of other people's exports")
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--group", choices=GROUPS, action="append", help="all if left out")
    parser.add_argument("--only", default="", help="only the models with this in their name")
    parser.add_argument("--cache", type=Path, default=Path(__file__).parent / "cache")
    arguments = parser.parse_args()
    entries = list(catalogue(arguments.models, arguments.data))
    columns = ["Model", "Route", "Bare ms", "Cost", "Answer", "Accuracy", "Clean", *FAMILIES]
    for group in arguments.group or GROUPS:
        print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
        for entry in (
            entry for entry in entries if entry.group == group and arguments.only in entry.name
        ):
            folder = arguments.cache / re.sub(r"\W+", "-", entry.name).lower()
            folder.mkdir(parents=True, exist_ok=True)
            if not (path := folder / "result.json").exists():
                path.write_text(json.dumps(measure(entry, folder)))
            print(table_line(entry.name, json.loads(path.read_text())), flush=True)


if __name__ == "__main__":
    main()
