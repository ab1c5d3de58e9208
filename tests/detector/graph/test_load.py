import numpy as np
import onnx
import pytest
from onnx import helper

import nccr
from nccr import InputError
from nccr.detector.detector import bundle_of
from nccr.detector.graph import load, weights
from tests.support.graphs import Graph, anatomy_of, cnn, reloaded, rows_for, run_bare, saved


def wide_mlp():
    g = Graph(["n", 40])
    return g.model(g.dense(g.op("Relu", g.dense("x", 40, 50)), 50, 9, name="logits"))


def save_with_external_weights(folder, model=None, **options):
    path = folder / "model.onnx"
    options = options or {"location": "weights"}
    onnx.save(model or cnn(), path, save_as_external_data=True, size_threshold=0, **options)
    return path


def test_weights_listed_as_inputs_are_not_inputs(tmp_path):
    model = cnn(opset=8)
    model.ir_version = 3
    for weight in model.graph.initializer:
        model.graph.input.append(
            helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
        )
    loaded = reloaded(model, tmp_path).proto
    assert [value.name for value in loaded.graph.input] == ["x"]
    np.testing.assert_allclose(run_bare(loaded, rows_for(model)), run_bare(model, rows_for(model)))


def test_external_weights_are_read_in(tmp_path):
    loaded = load.load_model(save_with_external_weights(tmp_path)).proto
    (tmp_path / "weights").unlink()
    x = rows_for(loaded)
    np.testing.assert_array_equal(run_bare(loaded, x), run_bare(cnn(), x))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", ["inline", "one file", "a file for each"])
def test_a_large_models_weights_stay_outside_its_graphs(form, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "SEPARATE_FROM_BYTES", 5000)
    monkeypatch.setattr("nccr.training.fitting.heads.mlp_training._STEPS", 50)
    if form == "one file":  # As if past 2 GiB.
        monkeypatch.setattr("nccr.detector.runtime.weights.IN_MEMORY_BYTES", 0)
    (folder := tmp_path / "model").mkdir()
    path = saved(wide_mlp(), folder)
    if form != "inline":
        path = save_with_external_weights(
            folder, wide_mlp(), all_tensors_to_one_file=form == "one file"
        )
    x = rows_for(wide_mlp(), 120)
    nccr.fit(path, x, 0.1, epsilon=[0.3], budget=0.02).save(tmp_path / "bundle")
    folder.rename(tmp_path / "gone")

    detector = nccr.load(tmp_path / "bundle")
    assert len(bundle_of(detector).probe.model) < 2000 < len(bundle_of(detector).probe.weights)
    assert detector.report["attacks"]
    np.testing.assert_allclose(
        detector.check(x).outputs["logits"], run_bare(wide_mlp(), x)[0], atol=1e-5
    )


def test_missing_or_short_external_weights_are_named(tmp_path):
    path = save_with_external_weights(tmp_path)
    (tmp_path / "weights").write_bytes((tmp_path / "weights").read_bytes()[:-1])
    with pytest.raises(InputError, match=r"external weights.*cut short"):
        load.load_model(path)
    (tmp_path / "weights").unlink()
    with pytest.raises(InputError, match=r"external weights.*no file weights"):
        load.load_model(path)


def test_weights_may_be_linked_as_in_a_download_cache_but_not_from_elsewhere(tmp_path):
    for name in ("blobs", "snapshot"):
        (tmp_path / name).mkdir()
    real, link = save_with_external_weights(tmp_path / "blobs"), tmp_path / "snapshot/model.onnx"
    link.symlink_to(real)
    link.with_name("weights").symlink_to(real.with_name("weights"))
    assert load.load_model(link).proto == load.load_model(real).proto
    link.unlink()
    link.write_bytes(real.read_bytes())
    with pytest.raises(InputError, match="outside the model's folder"):
        load.load_model(link)


def test_layers_inside_a_function_are_found(tmp_path):
    model = wide_mlp()
    graph, names = model.graph, ["x", *(weight.name for weight in model.graph.initializer)]
    body = helper.make_function("mine", "Net", names, ["logits"], graph.node, model.opset_import)
    model.functions.append(body)
    model.opset_import.append(helper.make_opsetid("mine", 1))
    del graph.node[:]
    graph.node.append(helper.make_node("Net", names, ["logits"], domain="mine"))
    assert [tap.channels for tap in anatomy_of(reloaded(model, tmp_path).proto).taps] == [50]


@pytest.mark.parametrize("content", [b"", b"not a model", cnn().SerializeToString()[:200]])
def test_other_files_are_refused(content, tmp_path):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(InputError, match="not an ONNX model"):
        load.load_model(tmp_path / "model.onnx")


def test_the_limits_are_stated(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"opset 6.*opset 7 or later"):
        reloaded(cnn(opset=6), tmp_path)
    with pytest.raises(InputError, match="upgrade onnxruntime or export an older"):
        anatomy_of(cnn(opset=999))
    monkeypatch.setattr(weights, "MAX_WEIGHT_BYTES", 10)
    with pytest.raises(InputError, match="of weights; the limit is"):
        load.load_model(saved(cnn(), tmp_path))
    monkeypatch.setattr(load, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="weights in external data"):
        load.load_model(saved(cnn(), tmp_path))
