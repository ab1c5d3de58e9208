"""Write the golden bundle that has every optional member: `python -m tests.golden.make_extras`."""

import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from onnx import TensorProto, helper

import nccr
from nccr.detector.bundle.archive import FORMAT_VERSION
from tests.support.graphs import Graph, saved


def model():
    g = Graph(["n", "time"])
    frames = g.op("Relu", g.op("Conv", g.op("Unsqueeze", "x", [1]), g.random(8, 1, 40)))
    pooled = g.op("Mul", g.op("ReduceMean", frames, axes=[2], keepdims=0), "gain")
    made = g.model(g.dense(pooled, 8, 3, name="logits"))
    made.graph.input.append(helper.make_tensor_value_info("gain", TensorProto.FLOAT, ["n", 1]))
    return made


def main():
    path = Path(__file__).with_name(f"format-{FORMAT_VERSION}-extras.nccr")
    if path.exists():
        sys.exit(f"{path} exists, and a golden bundle never changes")
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(0, 4000, (300, 60)).astype(np.int16), "gain": rng.uniform(1, 2, 300)}
    with (
        tempfile.TemporaryDirectory() as folder,
        patch("nccr.detector.graph.weights.SEPARATE_FROM_BYTES", 0),
    ):
        file = saved(model(), Path(folder))
        detector = nccr.fit(
            file, data, 0.1, input="x", seed=0, scale=8, sample_rate=8000, budget=0.2
        )
    detector.save(path)

    inputs = {
        "x": rng.normal(0, np.linspace(0.5, 2, 20)[:, None], (20, 75)),
        "gain": np.ones((20, 1)),
    }
    inputs = {name: value.astype(np.float32) for name, value in inputs.items()}
    result = detector.check(inputs)
    np.savez_compressed(
        path.with_suffix(".npz"), **inputs, **result.outputs, p_value=result.p_value
    )


if __name__ == "__main__":
    main()
