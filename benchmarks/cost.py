"""What `check` costs, as a multiple of the bare model in onnxruntime, in one run."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx

import nccr
from benchmarks.images import load_images
from nccr.detector.runtime.session import Placement, Session
from nccr.detector.tensors import Array
from nccr.training.timing import median_seconds

ROUNDS = 31


def seconds(call: Callable[[], object]) -> float:
    return median_seconds([call], rounds=8)[0]


def one_round(model: bytes, bundle: Path, x: Array, threads: int) -> tuple[float, float]:
    """Only one session lives at a time: an idle one's threads spin, and would slow the other."""
    feed = {onnx.load_model_from_string(model).graph.input[0].name: x}
    bare = seconds(partial(Session(model, Placement("cpu", threads)).run, feed, []))
    return bare, seconds(partial(nccr.load(bundle, device="cpu", threads=threads).check, x))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the ONNX file, with a free batch axis")
    parser.add_argument("bundle", type=Path, help="a bundle fitted on it")
    parser.add_argument("images", type=Path, help="an .npz of uint8 images")
    arguments = parser.parse_args()
    model, (x, _) = arguments.model.read_bytes(), load_images(arguments.images)

    print("| Rows | Threads | Bare model | `check` | Ratio | Middle half of the rounds |")
    print("|---" * 6 + "|")
    for rows, threads in ((1, 1), (1, 2), (32, 1), (32, 2)):
        rounds = [one_round(model, arguments.bundle, x[:rows], threads) for _ in range(ROUNDS)]
        bare, guarded = np.transpose(rounds) * 1e3
        low, ratio, high = np.quantile(guarded / bare, [0.25, 0.5, 0.75])
        print(
            f"| {rows} | {threads} | {np.median(bare):.2f} ms | {np.median(guarded):.2f} ms "
            f"| {ratio:.2f} | {low:.2f} to {high:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
