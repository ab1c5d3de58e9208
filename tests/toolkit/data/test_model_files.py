import json

import pytest
from onnx import helper

from nccr import InputError
from nccr.detector.graph.load import Model
from nccr.detector.preprocessing.options import Preprocessing
from nccr.detector.preprocessing.resizing import Framing
from nccr.detector.tensors import TensorSpec
from nccr.toolkit.data.model_files import listed_classes, with_preprocessor
from tests.support.graphs import cnn

LEVELS = {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.2, 0.3]}
HF = {"do_resize": True, "image_mean": LEVELS["mean"], "image_std": LEVELS["std"]}
SQUARE = {"height": 224, "width": 224}
TIMM = {"input_size": [3, 224, 224], "crop_pct": 0.95, "interpolation": "bicubic", **LEVELS}
HF_FILE = "preprocessor_config.json"


def found(folder, files, model=None, dtype="float32", path="model.onnx", **asked):
    for name, config in files.items():
        (folder / name).write_text(config if isinstance(config, str) else json.dumps(config))
    spec = TensorSpec("x", dtype, (3, -1, -1))
    return with_preprocessor(Preprocessing(**asked), folder / path, Model(model or cnn()), spec)[0]


@pytest.mark.parametrize(
    ("name", "config", "framing"),
    [
        (HF_FILE, HF | {"size": 224.0}, "stretched, bilinear"),
        (HF_FILE, HF | {"size": SQUARE, "resample": 3}, "stretched, bicubic"),
        (
            HF_FILE,
            HF | {"size": 224, "crop_pct": 0.875, "resample": 3},
            "centre crop 0.875, bicubic",
        ),
        (
            HF_FILE,
            HF | {"size": {"shortest_edge": 256}, "crop_size": SQUARE, "do_center_crop": True},
            "centre crop 0.875, bilinear",
        ),
        (HF_FILE, HF | {"size": 224, "crop_size": 224}, "centre crop 1, bilinear"),
        (
            HF_FILE,
            HF | {"size": {"height": 256, "width": 256}, "crop_size": SQUARE},
            "stretched, centre crop 0.875, bilinear",
        ),
        (
            HF_FILE,
            HF | {"size": SQUARE, "crop_size": 200, "do_center_crop": False},
            "stretched, bilinear",
        ),
        ("config.json", {"pretrained_cfg": TIMM}, "centre crop 0.95, bicubic"),
    ],
)
def test_a_file_beside_the_model_gives_the_preprocessing(tmp_path, name, config, framing):
    preprocessing = found(tmp_path, {name: config})
    assert Framing.of(preprocessing).describe() == framing
    assert {"size": [224, 224], **LEVELS}.items() <= preprocessing.to_json().items()


def test_options_win_and_the_file_can_be_named_or_turned_off(tmp_path):
    files = {"config.json": {"pretrained_cfg": TIMM}, "other.json": HF | {"size": 32}}
    own = found(tmp_path, files, scale=255, crop=False)
    assert own.to_json() == {"size": [224, 224], "scale": 255, "interpolation": "bicubic"}
    assert found(tmp_path, files, preprocessor="none") == Preprocessing()
    assert found(tmp_path, files, preprocessor=str(tmp_path / "other.json")).size == (32, 32)
    assert found(tmp_path, files, path="onnx/model.onnx").crop == 0.95
    assert not found(tmp_path, files, dtype="uint8").sets_levels


@pytest.mark.parametrize("content", ["[1, 2]", "{not json", '{"input_size": 3, "port": 80}'])
def test_another_programs_config_is_ignored_unless_it_is_named(tmp_path, content):
    assert found(tmp_path, {"config.json": content}) == Preprocessing()
    with pytest.raises(InputError, match=r"config\.json"):
        found(tmp_path, {}, preprocessor=str(tmp_path / "config.json"))


def test_ultralytics_metadata(tmp_path):
    model = cnn()
    names = "{0: 'cat', 1: \"o'dog\"}"
    helper.set_model_props(model, {"task": "classify", "imgsz": "[64, 64]", "names": names})
    assert found(tmp_path, {}, model).to_json() == {"size": [64, 64], "crop": 1}
    assert listed_classes(tmp_path / "model.onnx", Model(model)) == ["cat", "o'dog"]


def test_a_config_in_another_encoding_is_not_passed_over(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": TIMM}), "utf-16")
    with pytest.raises(InputError, match=r"config\.json is not UTF-8"):
        found(tmp_path, {})
    with pytest.raises(InputError, match=r"config\.json is not UTF-8"):
        listed_classes(tmp_path / "model.onnx", Model(cnn()))
