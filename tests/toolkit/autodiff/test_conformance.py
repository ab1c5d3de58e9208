"""The onnx package's own node cases, for every op in the table."""

import importlib
import pkgutil
import re
import warnings
from functools import cache

import numpy as np
import onnxruntime
import pytest
import torch
from onnx import ModelProto, TensorProto, numpy_helper
from onnx.backend.test.case import node as node_cases

from nccr.detector.errors import NoGradientsError
from nccr.detector.graph.index import walk
from nccr.toolkit.autodiff.interpreter import Interpreter
from nccr.toolkit.autodiff.ops import OPS, key_of

# These may raise NoGradientsError. Like all others, they may not give a wrong value.
REFUSED = re.compile(
    "|".join(
        (
            # Types that the interpreter does not hold.
            "(?i:float[468]e|e4m3|e5m2|e8m0|int2|string)",
            # A sequence or an optional as the model's own input or output.
            "_seq$|_sequence|_opt$",
            "training",
            "bitwise_(and|or)_(i16|ui8)",
            "maxpool_with_argmax",
            "constant_pad_negative_pads",
            "reduce_(max|min)_empty_set",
            "tf_crop_and_resize",
            "scan_sum",
            "scatter(_elements|nd)_mean",
        )
    )
)
# Here onnxruntime departs from the standard, and the interpreter must follow onnxruntime.
RUNTIME_DIFFERS = re.compile(
    "resize_downsample_scales_(linear|cubic)_align_corners"
    "|averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
)
GIVEN_AS_FLOAT32 = ("uint8", "int8", "int16")
SLOW_AND_UNUSED = ("lppool",)


@cache
def cases_by_op():
    """Importing a module makes its cases. One of several nodes counts for its last op."""
    np.random.seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for module in pkgutil.walk_packages(node_cases.__path__, f"{node_cases.__name__}."):
            if not module.name.endswith(SLOW_AND_UNUSED):
                importlib.import_module(module.name)
    found = {}
    for case in node_cases._NodeTestCases:
        nodes = case.model.graph.node
        if {key_of(inner) for node in nodes for inner in walk(node)} <= OPS.keys():
            found.setdefault(key_of(nodes[-1]), []).append(case)
    return found


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def is_float(array):
    return array.dtype.name in ("float16", "bfloat16", "float32", "float64")


def prepared(case, inputs):
    """The case as a classifier would be: one input, and the others as weights."""
    model = ModelProto()
    model.CopyFrom(case.model)
    graph = model.graph
    if any(not value.type.HasField("tensor_type") for value in graph.input):
        raise NoGradientsError("an input is not a tensor")
    arrays = {value.name: as_array(given) for value, given in zip(graph.input, inputs, strict=True)}
    first = next(iter(arrays.values()), None)
    if first is not None and (is_float(first) or first.dtype.name in GIVEN_AS_FLOAT32):
        x = torch.tensor(arrays.pop(graph.input[0].name).astype(np.float32))
        del graph.input[1:]
    else:
        x = torch.zeros(1)
        del graph.input[:]
        graph.input.add(name="unused")
    graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
    return model, x


def check(case):
    for inputs, expected in case.data_sets:
        model, x = prepared(case, inputs)
        if RUNTIME_DIFFERS.search(case.name):
            session = onnxruntime.InferenceSession(
                model.SerializeToString(), providers=["CPUExecutionProvider"]
            )
            expected = session.run(None, {model.graph.input[0].name: x.numpy()})
        types = [value.type.tensor_type.elem_type for value in model.graph.output]
        rough = {TensorProto.FLOAT16: 4e-3, TensorProto.BFLOAT16: 3e-2}
        tolerance = max(rough.get(element, 1e-4) for element in types)
        for output, value in zip(model.graph.output, expected, strict=True):
            interpreter = Interpreter(model, output.name)
            # Integers are held differently when they carry a gradient.
            for gradient in (False, True):
                got = interpreter(x.clone().requires_grad_(gradient)).detach().numpy()
                want = as_array(value)
                assert got.shape == want.shape
                rtol = tolerance if is_float(want) else 1e-7 * gradient
                np.testing.assert_allclose(got, want.astype(np.float64), rtol, tolerance)


def outcome(case):
    try:
        check(case)
    except NoGradientsError as error:
        return "refused" if REFUSED.search(case.name) else f"raised: {error}"
    except AssertionError as error:
        return f"differs: {error}"
    return "passed"


@pytest.mark.parametrize("op", sorted(OPS))
def test_an_op_passes_the_standards_cases(op):
    outcomes = {case.name: outcome(case) for case in cases_by_op().get(op, [])}
    assert {name: o for name, o in outcomes.items() if o not in ("passed", "refused")} == {}


def test_the_cases_are_found():
    assert sum(map(len, cases_by_op().values())) > 1000
