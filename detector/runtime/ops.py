"""The ops that onnxruntime knows."""

from functools import cache

from onnxruntime.capi import _pybind_state


@cache
def known_ops() -> frozenset[tuple[str, str]]:
    """Each as its domain and name: ONNX's, and onnxruntime's own."""
    return frozenset((op.domain, op.name) for op in _pybind_state.get_all_operator_schema())
