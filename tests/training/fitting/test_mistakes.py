import numpy as np
import pytest
from onnx import helper, numpy_helper

import nccr
from tests.support.digits import FIT_ROWS, digits, digits_model
from tests.support.graphs import saved

pytestmark = [
    pytest.mark.usefixtures("no_gradients"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

X, Y = (array[FIT_ROWS] for array in digits())
PIXELS = (X * 255).round().astype(np.uint8)


@pytest.fixture(scope="module")
def takes_255(tmp_path_factory):
    model = digits_model()
    first = model.graph.initializer[0]
    first.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(first) / 255, first.name))
    return saved(model, tmp_path_factory.mktemp("model"))


@pytest.mark.parametrize("labels", [Y, None])
def test_raw_pixels_are_a_range_mistake_only_for_a_model_of_0_to_1(model_path, takes_255, labels):
    with pytest.raises(nccr.InputError, match=r"range mistake.*0 to 255.*--scale 255"):
        nccr.fit(model_path, (X * 255, labels), 0.05)
    for model, options in ((takes_255, {}), (model_path, {"scale": 255})):
        assert nccr.fit(model, (X * 255, labels), 0.05, **options).report["rows"]["given"] == 900


def test_large_logits_at_both_scales_are_no_range_mistake(tmp_path):
    """Such a model scales its input itself, so its logits hardly change."""
    model = digits_model()
    last = next(w for w in model.graph.initializer if tuple(w.dims) in ((10, 24), (24, 10)))
    last.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(last) * 100, last.name))
    source, model.graph.node[0].input[0] = model.graph.node[0].input[0], "scaled"
    model.graph.node.insert(0, helper.make_node("Div", [source, "top"], ["scaled"]))
    model.graph.node.insert(0, helper.make_node("ReduceMax", [source], ["top"], axes=[1, 2, 3]))
    assert nccr.fit(saved(model, tmp_path), (X * 255, Y), 0.05).report["data"]["accuracy"] > 0.9


def test_a_better_conversion_is_taken_unless_options_gave_one(takes_255):
    chosen, wrong, right = (
        nccr.fit(takes_255, (PIXELS, Y), 0.05, **o).report
        for o in ({}, {"scale": 1}, {"scale": 255})
    )
    assert chosen["data"]["read_as"] == right["data"]["read_as"]
    assert any("with --scale 255" in warning for warning in chosen["warnings"])
    assert any("looks wrong" in w and "with --scale 255" in w for w in wrong["warnings"])
    assert not any("conversion" in warning for warning in right["warnings"])
    assert right["data"]["read_as"] == "8x8 grey pixels from 0 to 255"


def test_names_whose_sorted_order_is_not_the_models(model_path):
    names = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    data = PIXELS, np.array(names)[Y]
    with pytest.warns(UserWarning, match="'eight' is taken as class 0, but the model says 8"):
        nccr.fit(model_path, data, 0.05)
    assert nccr.fit(model_path, data, 0.05, classes=names).report["data"]["accuracy"] > 0.9


def test_a_few_raw_rows_are_named(model_path):
    x = X.copy()
    x[[17, 400]] *= 255
    with pytest.raises(nccr.InputError, match="2 rows, such as row 17"):
        nccr.fit(model_path, x, 0.05)


def test_options_that_floats_contradict(model_path):
    with pytest.raises(nccr.InputError, match="takes about -1 to 1, but the data runs from 0 to 1"):
        nccr.fit(model_path, X, 0.05, mean=0.5, std=0.5)
    assert nccr.fit(model_path, X * 2 - 1, 0.05, mean=0.5, std=0.5).fpr == 0.05
