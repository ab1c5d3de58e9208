import numpy as np
import onnx
import pytest
from onnx import helper

from nccr import InputError
from nccr.detector.graph import load
from tests.support.graphs import cnn, reloaded, rows_for, run_bare, saved


def save_with_external_weights(folder):
    path = folder / "model.onnx"
    onnx.save(cnn(), path, save_as_external_data=True, location="weights", size_threshold=0)
    return path


def test_weights_listed_as_inputs_are_not_inputs(tmp_path):
    model = cnn(opset=8)
    model.ir_version = 3
    for weight in model.graph.initializer:
        model.graph.input.append(
            helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
        )
    loaded = reloaded(model, tmp_path)
    assert [value.name for value in loaded.graph.input] == ["x"]
    np.testing.assert_allclose(run_bare(loaded, rows_for(model)), run_bare(model, rows_for(model)))


def test_external_weights_are_read_in(tmp_path):
    loaded = load.load_model(save_with_external_weights(tmp_path))
    (tmp_path / "weights").unlink()
    x = rows_for(loaded)
    np.testing.assert_array_equal(run_bare(loaded, x), run_bare(cnn(), x))


def test_missing_external_weights_are_named(tmp_path):
    path = save_with_external_weights(tmp_path)
    (tmp_path / "weights").unlink()
    with pytest.raises(InputError, match="external weights"):
        load.load_model(path)


@pytest.mark.parametrize("content", [b"", b"not a model", cnn().SerializeToString()[:200]])
def test_other_files_are_refused(content, tmp_path):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(InputError, match="not an ONNX model"):
        load.load_model(tmp_path / "model.onnx")


def test_the_limits_are_stated(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"opset 6.*opset 7 or later"):
        reloaded(cnn(opset=6), tmp_path)
    monkeypatch.setattr(load, "MAX_MODEL_BYTES", 10)
    with pytest.raises(InputError, match="the limit is"):
        load.load_model(saved(cnn(), tmp_path))
