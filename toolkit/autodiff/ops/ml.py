"""The preprocessing ops of scikit-learn pipelines."""

from math import isnan

import torch
from torch import Tensor

from .normalisation import divided_unless_zero
from .registry import Node, op


@op("ai.onnx.ml.Scaler")
def scaler(node: Node, x: Tensor) -> Tensor:
    return (x - torch.tensor(node.get("offset", [0.0]))) * torch.tensor(node.get("scale", [1.0]))


@op("ai.onnx.ml.Normalizer")
def normaliser(node: Node, x: Tensor) -> Tensor:
    x = x.float()
    if node.get("norm", "MAX") == "MAX":
        return divided_unless_zero(x, x.amax(-1, keepdim=True))
    order = {"L1": 1, "L2": 2}[node.get("norm")]
    return divided_unless_zero(x, torch.linalg.vector_norm(x, order, -1, keepdim=True))


@op("ai.onnx.ml.Imputer")
def imputer(node: Node, x: Tensor) -> Tensor:
    if node.get("imputed_value_floats"):
        values, marker = node.get("imputed_value_floats"), node.get("replaced_value_float", 0.0)
    else:
        values, marker = node.get("imputed_value_int64s"), node.get("replaced_value_int64", 0)
    return torch.where(x.isnan() if isnan(marker) else x == marker, torch.tensor(values), x)


@op("ai.onnx.ml.ArrayFeatureExtractor")
def pick_features(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    picked = x.index_select(-1, indices.reshape(-1).long())
    return picked[None] if x.ndim == 1 else picked


@op("ai.onnx.ml.OneHotEncoder")
def one_hot(node: Node, x: Tensor) -> Tensor:
    return (x.detach().long()[..., None] == torch.tensor(node.get("cats_int64s"))).float()
