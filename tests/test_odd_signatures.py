"""Several inputs, rows of any length, and batch axes in odd places, from fit to the sidecar."""

import numpy as np
import onnxruntime
import pytest
import soundfile
from onnx import TensorProto, helper
from tritonclient.utils import InferenceServerException

import nccr
from benchmarks.zoo.answers import largest_difference
from nccr import InputError
from nccr.detector.detector import bundle_of
from nccr.toolkit.data.opening import open_for_bundle
from tests.support.exports import assert_export_agrees
from tests.support.graphs import Graph, saved
from tests.support.sidecars import running

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
ROWS = 120


def floats(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def with_input(model, name, shape, kind=TensorProto.FLOAT):
    model.graph.input.insert(0, helper.make_tensor_value_info(name, kind, shape))
    return model


def any_length(opset=17, dtype="float32"):
    g = Graph(["n", 1, "time"], dtype, opset)
    x = g.op("Cast", "x", to=TensorProto.FLOAT)
    frames = g.op("Relu", g.op("Conv", x, g.random(6, 1, 5)))
    frames = g.op("Relu", g.op("Conv", frames, g.random(4, 6, 3)), name="frames")
    pooled = g.op("Flatten", g.op("GlobalAveragePool", frames))
    return g.model(g.dense(pooled, 4, 3, name="logits"), frames)


def masked(name="mask"):
    g = Graph(["n", "time"])
    kept = g.op("Mul", "x", g.op("Cast", name, to=TensorProto.FLOAT))
    frames = g.op("Relu", g.op("Conv", g.op("Unsqueeze", kept, [1]), g.random(4, 1, 3)))
    model = g.model(g.dense(g.op("ReduceMean", frames, axes=[2], keepdims=0), 4, 3))
    return with_input(model, name, ["n", "time"], TensorProto.INT64)


def stateful(batch="n"):
    """Two recurrent layers, time first inside, with the first one's state given and returned."""
    g = Graph([batch, 5, 3])
    steps = g.op("Transpose", "x", perm=[1, 0, 2])
    weights = g.random(1, 16, 3), g.random(1, 16, 4)
    steps = g.op("LSTM", steps, *weights, "", "", "h0", hidden_size=4, name=["steps", "h1"])
    weights = g.random(1, 18, 4), g.random(1, 18, 6)
    g.op("GRU", g.op("Squeeze", steps, [1]), *weights, hidden_size=6, name=["", "last"])
    model = g.model("h1", g.dense(g.op("Squeeze", "last", [0]), 6, 3))
    return with_input(model, "h0", [1, batch, 4])


def tempered():
    g = Graph([1, 6])
    hidden = g.op("Relu", g.op("Div", g.dense("x", 6, 8), "temperature"))
    return with_input(g.model(g.op("Squeeze", g.dense(hidden, 8, 3))), "temperature", [])


def declaring(model, shape):
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info(model.graph.output[0].name, TensorProto.FLOAT, shape)
    )
    return model


def time_first(time, batch):
    g = Graph([time, batch, 3])
    g.op("RNN", "x", g.random(1, 6, 3), g.random(1, 6, 6), hidden_size=6, name=["", "last"])
    return declaring(g.model(g.dense(g.op("Squeeze", "last", [0]), 6, 3)), [batch, 3])


def unbatched(*shape):
    g = Graph(shape)
    hidden = g.op("Relu", g.dense(g.op("Reshape", "x", [-1]), int(np.prod(shape)), 8))
    return declaring(g.model(g.dense(hidden, 8, 4)), [4])


CASES = {
    "time first": (time_first("time", "n"), {"x": floats(ROWS, 5, 3)}, [{"x": floats(9, 2, 3)}]),
    "time first, fixed": (time_first(5, 1), {"x": floats(ROWS, 5, 3)}, [{"x": floats(5, 1, 3)}]),
    "one vector": (unbatched(6), {"x": floats(ROWS, 6)}, [{"x": floats(6)}]),
    "one picture": (unbatched(3, 5, 5), {"x": floats(ROWS, 3, 5, 5)}, [{"x": floats(3, 5, 5)}]),
    "any length": (
        any_length(),
        {"x": floats(ROWS, 1, 30)},
        [{"x": floats(2, 1, n)} for n in (7, 30, 95)],
    ),
    "any length, opset 7, int16": (
        any_length(7, "int16"),
        {"x": (floats(ROWS, 1, 30) * 50).astype(np.int16)},
        [{"x": (floats(3, 1, n) * 50).astype(np.int16)} for n in (9, 64)],
    ),
    "a mask": (
        masked(),
        {"x": floats(ROWS, 20), "mask": RNG.random((ROWS, 20)) < 0.8},
        [{"x": floats(3, n), "mask": RNG.integers(2, size=(3, n))} for n in (8, 50)],
    ),
    "a state": (
        stateful(),
        {"x": floats(ROWS, 5, 3), "h0": floats(ROWS, 1, 4)},
        [{"x": floats(n, 5, 3), "h0": floats(1, n, 4)} for n in (1, 3, 70)],
    ),
    "a state, batch 1": (
        stateful(1),
        {"x": floats(ROWS, 5, 3), "h0": np.zeros((1, 4))},
        [{"x": floats(1, 5, 3), "h0": floats(1, 1, 4)}],
    ),
    "a scalar, and no batch in the output": (
        tempered(),
        {"x": floats(ROWS, 6), "temperature": 2.0},
        [{"x": floats(1, 6), "temperature": np.array(t, np.float32)} for t in (1, 3)],
    ),
}


def fitted(case, folder):
    model, data, _ = CASES[case]
    path = saved(model, folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nccr.training.fitting.heads.mlp_training._STEPS", 50)
        detector = nccr.fit(path, data, 0.1, input="x", seed=0, epsilon=[0.3], budget=0.05)
    detector.save(folder / "bundle")
    return nccr.load(folder / "bundle"), path


@pytest.mark.parametrize("case", CASES)
def test_the_answer_is_the_untouched_models_in_python_served_and_exported(case, tmp_path):
    detector, path = fitted(case, tmp_path)
    feeds = CASES[case][2]
    assert detector.report["attacks"], detector.report["warnings"]
    bare = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for feed in feeds:
        outputs = detector.check(feed).outputs
        for got, wanted in zip(outputs.values(), bare.run(None, feed), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4, strict=True)
    with running({"model": detector}) as served:
        assert largest_difference(path, served.address, "model", feeds) < 1e-4
    assert_export_agrees(detector, feeds, tmp_path)


@pytest.mark.usefixtures("no_gradients")
def test_sound_files_get_an_attention_mask_and_one_too_short_is_left_out(tmp_path):
    (folder := tmp_path / "clips").mkdir()
    for number, length in enumerate([2, *range(3, ROWS)]):
        soundfile.write(folder / f"{number:03}.wav", floats(length) / 9, 8000)
    detector = nccr.fit(saved(masked("attention_mask"), tmp_path), folder, 0.1, sample_rate=8000)
    assert any(
        "000.wav: 2 samples, and the model needs 3" in w for w in detector.report["warnings"]
    )
    data = open_for_bundle(detector, folder)
    masks = [batch.others["attention_mask"].tolist() for _, batch in data.scan()]
    assert masks == [[[1] * length] for length in range(3, ROWS)]


@pytest.mark.usefixtures("no_gradients")
class TestBadRequests:
    def test_several_inputs(self, tmp_path):
        detector, path = fitted("a state", tmp_path)
        x, h0 = floats(2, 5, 3), floats(1, 2, 4)
        assert bundle_of(detector).probe.route.batched
        for given, message in (
            (x, r"takes the inputs \['x', 'h0'\], but got \['x'\]"),
            ({"x": x, "h0": h0[:, :1]}, "'h0' has 1 rows, but 'x' has 2"),
            ({"x": x, "h0": h0[0]}, r"takes \[1, n, 4\]"),
            ({"x": x, "h0": h0 * np.nan}, "'h0' has NaN"),
        ):
            with pytest.raises(InputError, match=message):
                detector.check(given)
        for data, options, message in (
            (CASES["a state"][1], {}, r"\(h0, x\).*--input"),
            (CASES["a state"][1], {"input": "y"}, "no input 'y'"),
            (x, {"input": "x"}, "one array for each"),
            ({"x": x}, {"input": "x"}, "also takes h0"),
        ):
            with pytest.raises(InputError, match=message):
                nccr.fit(path, data, **options)
        with running({"model": detector}) as served:
            config = served.client.get_model_config("model").config
            assert (config.max_batch_size, list(config.input[1].dims)) == (0, [1, -1, 4])

    def test_a_row_too_short_for_the_model(self, tmp_path):
        detector, _ = fitted("any length", tmp_path)
        with running({"model": detector}) as served:
            assert list(served.client.get_model_metadata("model").inputs[0].shape) == [-1, 1, -1]
            with pytest.raises(InferenceServerException, match=r"INVALID_ARGUMENT.*too short"):
                served.infer(floats(1, 1, 3), model="model", name="x")
