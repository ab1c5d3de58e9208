"""The peak memory of fit and check on ten times the rows, as a ratio in one run. Linux only."""

import argparse
import os
import subprocess
import sys
import tempfile
from multiprocessing import get_context
from pathlib import Path

import numpy as np

SIDE = 128
ROWS = (2_000, 20_000)


def peak_mib(*arguments: str | Path, status: int = 0) -> float:
    command = [sys.executable, "-m", "nccr", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, ended, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(ended) != status:
        raise RuntimeError(f"{command} failed")
    return usage.ru_maxrss / 1024


def write_model(path: Path) -> None:
    from benchmarks.zoo.exports import export
    from benchmarks.zoo.networks import cnn

    export(cnn(SIDE, channels=3), [np.zeros((1, 3, SIDE, SIDE), np.float32)], path)


def write_rows(path: Path, count: int) -> None:
    rng, shape = np.random.default_rng(0), (count, SIDE, SIDE, 3)
    with path.open("wb") as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(count):
            file.write(rng.bytes(SIDE * SIDE * 3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="2", help="minutes for each fit")
    budget = parser.parse_args().budget
    print("| Rows | As float32 | `fit` | `check` |\n|---|---|---|---|")
    peaks = []
    with tempfile.TemporaryDirectory() as name:
        model, data, bundle = (Path(name) / file for file in ("m.onnx", "x.npy", "m.nccr"))
        # Linux counts this process's memory towards its children's peaks, so torch stays out.
        with get_context("spawn").Pool(1) as pool:
            pool.apply(write_model, [model])
        for count in ROWS:
            write_rows(data, count)
            fit = peak_mib("fit", model, data, "-o", bundle, "--budget", budget, "--threads=1")
            peaks.append((fit, check := peak_mib("check", bundle, data)))
            size = 4 * data.stat().st_size / 2**20
            print(f"| {count:,} | {size:,.0f} MiB | {fit:.0f} MiB | {check:.0f} MiB |", flush=True)
    print("| Ratio | 10 | {:.2f} | {:.2f} |".format(*np.divide(peaks[1], peaks[0])))


if __name__ == "__main__":
    main()
