"""What a model's own files say of its preprocessing and its classes.

Hugging Face writes `preprocessor_config.json` and `config.json`, timm writes `config.json`, and
ultralytics writes metadata into the ONNX file.
"""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx

from ...detector.errors import InputError
from ...detector.graph.load import Model
from ...detector.preprocessing.options import Preprocessing
from ...detector.preprocessing.resizing import USUAL_CROP
from ...detector.tensors import FREE, TensorSpec
from .text_files import read_text

Config = Mapping[str, Any]

_PREPROCESSOR, _CONFIG = "preprocessor_config.json", "config.json"
_RECORDED = "nccr_preprocessing"
"""The key of the ONNX metadata in which `with_metadata` records the preprocessing."""
_PILLOW_CODES = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
_CONVNEXT_STRETCHES_FROM = 384


class _ConfigError(InputError):
    """A config that makes no sense to nccr. A config.json may well be another program's."""


def with_preprocessor(
    asked: Preprocessing, path: Path, model: Model, spec: TensorSpec
) -> tuple[Preprocessing, list[str]]:
    """Fill in what the options leave open from the model's files, with a note that names them."""
    own, source = _preprocessor(asked.preprocessor, path, model)
    asked = replace(asked, preprocessor=None)
    if own is None:
        return asked, []
    filled = replace(
        asked,
        size=asked.size or (own.size if FREE in spec.row_shape else ()),
        interpolation=asked.interpolation or own.interpolation,
        sample_rate=asked.sample_rate or own.sample_rate,
    )
    if asked.crop is None:
        filled = replace(filled, crop=own.crop, squash=own.squash)
    # Scale, mean and deviation make sense only together, and an integer input takes raw pixels.
    if not asked.sets_levels and "float" in spec.dtype:
        filled = replace(filled.with_levels_of(own), bgr=asked.bgr or own.bgr)
    note = f"Took the preprocessing that no option gave from {source}."
    return filled, [note] if filled != asked else []


def with_metadata(path: Path, preprocessing: Preprocessing, names: Sequence[str]) -> bytes:
    """The bytes of the model's file, with its preprocessing and class names in its metadata."""
    model = onnx.load(path, format="protobuf")
    entries = {entry.key: entry.value for entry in model.metadata_props}
    if settings := preprocessing.to_json():
        entries[_RECORDED] = json.dumps(settings)
    if names:
        entries["names"] = repr([*names])
    onnx.helper.set_model_props(model, entries)
    return bytes(model.SerializeToString())


def listed_classes(path: Path, model: Model) -> list[str]:
    """The class names in the model's metadata, or in a config.json beside it, if there are any."""
    with suppress(KeyError, ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return names_in(ast.literal_eval(_metadata(model)["names"]))
    for config in _beside(path, _CONFIG):
        with suppress(_ConfigError):
            names = names_in(read_json(config))
            # Hugging Face writes these where a model has no names.
            return [] if names[:1] == ["LABEL_0"] else names
    return []


def names_in(value: object) -> list[str]:
    """The class names in a list, a mapping from class numbers, or a config that has either."""
    if isinstance(value, dict):
        timm = value.get("pretrained_cfg")
        config = (timm if isinstance(timm, dict) else {}) | value
        value = next(
            (config[k] for k in ("id2label", "label_names", "names") if k in config), value
        )
    if isinstance(value, dict):
        numbered = {str(number): name for number, name in value.items()}
        value = [numbered.get(str(number)) for number in range(len(value))]
    if isinstance(value, list) and all(isinstance(name, str | int | float) for name in value):
        return list(map(str, value))
    return []


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path), parse_float=_number)
    except OSError as error:
        raise _ConfigError(f"cannot read {path}: {error.strerror}") from error
    except (json.JSONDecodeError, RecursionError) as error:
        raise _ConfigError(f"{path} is not JSON ({error})") from error


def _number(text: str) -> float:
    """Some writers give a size as 224.0."""
    return int(number) if (number := float(text)).is_integer() else number


def _preprocessor(given: str | None, path: Path, model: Model) -> tuple[Preprocessing | None, str]:
    """The model's own preprocessing, and where it was found. `given` is `--preprocessor`."""
    if given == "none":
        return None, ""
    if given:
        file = Path(given)
        files = _beside(file / path.name, _PREPROCESSOR, _CONFIG) if file.is_dir() else [file]
        if found := next(((own, f.name) for f in files if (own := _read_preprocessing(f))), None):
            return found
        raise InputError(
            f"{given} describes no preprocessing; --preprocessor takes Hugging Face's "
            f"{_PREPROCESSOR} or timm's {_CONFIG}"
        )
    metadata = _metadata(model)
    with suppress(KeyError, TypeError, ValueError):
        return Preprocessing.from_json(json.loads(metadata[_RECORDED])), "the model's metadata"
    for file in _beside(path, _PREPROCESSOR, _CONFIG):
        try:
            if own := _read_preprocessing(file):
                return own, file.name
        except _ConfigError as error:
            if file.name == _PREPROCESSOR:
                raise InputError(f"{error}; mend it, or give --preprocessor none") from error
    if metadata.get("task") == "classify" and "imgsz" in metadata:
        size = [int(side) for side in re.findall("[0-9]+", metadata["imgsz"])]
        return Preprocessing(size=size, crop=1), "the model's ultralytics metadata"
    return None, ""


def _read_preprocessing(path: Path) -> Preprocessing | None:
    config = read_json(path)
    try:
        config = config.get("pretrained_cfg", config)
        if "input_size" in config and "mean" in config:
            return _timm(config)
        if config.keys() & {"image_mean", "do_resize", "do_rescale", "do_center_crop"}:
            return _hugging_face(config)
        if "sampling_rate" in config:
            return Preprocessing(sample_rate=config["sampling_rate"])
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise _ConfigError(f"{path} has a setting that nccr cannot use ({error})") from error
    return None


def _timm(config: Config) -> Preprocessing:
    if (mode := config.get("crop_mode", "center")) not in ("center", "squash"):
        raise ValueError(f"crop_mode is {mode}")
    return Preprocessing(
        size=config["input_size"][-2:],
        mean=config["mean"],
        std=config["std"],
        crop=config.get("crop_pct") or USUAL_CROP,
        squash=mode == "squash",
        interpolation=config.get("interpolation"),
    )


def _hugging_face(config: Config) -> Preprocessing:
    size, by_short_side = _sides(config.get("size") or config.get("crop_size") or [])
    crop: float = False
    if (
        config.get("crop_pct") and len(set(size)) == 1
    ):  # ConvNeXt's processor, which ResNets use too.
        crop = config["crop_pct"] if size[0] < _CONVNEXT_STRETCHES_FROM else False
        by_short_side = True
    elif config.get("do_center_crop", "crop_size" in config):
        kept = _sides(config.get("crop_size") or size)[0]
        crop, size = min(kept[0] / size[0], 1), kept
        # Older files give one number, which is the shorter side except for BEiT and DeiT.
        kind = config.get("image_processor_type") or config.get("feature_extractor_type") or ""
        if isinstance(config.get("size"), int) and not kind.startswith(("Beit", "DeiT")):
            by_short_side = True
    elif by_short_side:
        crop = 1
    scale = 255 * config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 255
    mean, std = (
        _numbers(config.get(key)) if config.get("do_normalize", True) else []
        for key in ("image_mean", "image_std")
    )
    # EfficientNet's processor may shift the values by one, and divide them a second time.
    if config.get("rescale_offset"):
        mean = [value + 1 for value in mean or [0]]
    if config.get("include_top"):
        std = [value**2 for value in std]
    resample = config.get("resample")
    return Preprocessing(
        size=size,
        scale=None if round(scale, 6) == 1 else round(scale, 6),
        mean=mean,
        std=std,
        bgr=bool(config.get("do_flip_channel_order") or config.get("do_flip_channels")),
        crop=crop,
        squash=bool(crop) and not by_short_side,
        interpolation=_PILLOW_CODES[resample] if isinstance(resample, int) else resample,
    )


def _sides(size: Any) -> tuple[list[int], bool]:
    """Height and width, and whether they stand for the shorter side alone."""
    if isinstance(size, dict):
        if short := size.get("shortest_edge"):
            return [short, short], True
        return [size["height"], size["width"]], False
    return [size, size] if isinstance(size, int) else list(size), False


def _numbers(value: Any) -> list[float]:
    return [value] if isinstance(value, int | float) else list(value or [])


def _beside(model: Path, *names: str) -> list[Path]:
    """These files beside the model, or above the folder onnx that the Hugging Face hub uses."""
    folder = model.absolute().parent
    folders = [folder, folder.parent] if folder.name == "onnx" else [folder]
    return [file for each in folders for name in names if (file := each / name).is_file()]


def _metadata(model: Model) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.proto.metadata_props}
