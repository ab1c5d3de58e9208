"""Ops that onnxruntime's optimiser makes by fusing others."""

from dataclasses import replace

from torch import Tensor

from .layers import convolution, gemm
from .normalisation import layer_norm
from .registry import OPS, Node, op


def _activated(node: Node, x: Tensor, settings: dict[str, float]) -> Tensor:
    if not node.get("activation"):
        return x
    y = OPS[node.get("activation")](Node(settings, node.opset, 1), x)
    assert isinstance(y, Tensor)
    return y


@op("com.microsoft.FusedConv")
def fused_convolution(
    node: Node, x: Tensor, weight: Tensor, bias: Tensor | None = None, skip: Tensor | None = None
) -> Tensor:
    y = convolution(node, x, weight, bias)
    names = ("min", "max") if node.get("activation") == "Clip" else ("alpha", "beta")
    settings = dict(zip(names, node.get("activation_params", []), strict=False))
    return _activated(node, y if skip is None else y + skip, settings)


@op("com.microsoft.FusedGemm")
def fused_gemm(node: Node, a: Tensor, b: Tensor, c: Tensor | None = None) -> Tensor:
    settings = {
        name.removeprefix("activation_"): value
        for name, value in node.attributes.items()
        if name.startswith("activation_")
    }
    return _activated(node, gemm(node, a, b, c), settings)


@op("com.microsoft.FusedMatMul")
def fused_matmul(node: Node, a: Tensor, b: Tensor) -> Tensor:
    def arranged(x: Tensor, letter: str) -> Tensor:
        if node.get(f"transBatch{letter}"):
            x = x.movedim(0, -2)
        return x.mT if node.get(f"trans{letter}") and x.ndim > 1 else x

    alpha: float = node.get("alpha", 1.0)
    return alpha * (arranged(a, "A") @ arranged(b, "B"))


@op("com.microsoft.SkipLayerNormalization")
def skip_layer_norm(
    node: Node,
    x: Tensor,
    skip: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    bias: Tensor | None = None,
) -> list[Tensor]:
    total = x + skip if bias is None else x + skip + bias
    inner = replace(node, attributes={"epsilon": node.get("epsilon", 1e-12)})
    return [*layer_norm(inner, total, scale, shift), total][: node.outputs]
