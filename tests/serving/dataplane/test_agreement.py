"""Which of an upstream's answers count as those of the bundle's model."""

import numpy as np
import pytest
from scipy.special import softmax

from nccr.detector.graph.reductions import Tap
from nccr.detector.probe.model_spec import ModelSpec
from nccr.detector.result import Result
from nccr.detector.tensors import TensorSpec
from nccr.serving.dataplane.agreement import differing_rows
from nccr.serving.dataplane.classification import top_classes
from nccr.serving.grpc.protocol.messages import ModelInferResponse
from nccr.serving.grpc.protocol.outputs import add_output, read_outputs

# The last row is a near tie between classes 0 and 1.
LOGITS = np.array([[9, 1, -4], [-2, 7, 5], [3.001, 3, -8]], np.float32)
TIPPED = LOGITS + np.array([0, 0.004, 0], np.float32)
ROLLED = np.roll(LOGITS, -1, axis=1)
NAMES = np.array(["cat", "dog", "eel"], object)

HEADS = {
    "logits": lambda z: z,
    "probabilities": lambda z: softmax(z, axis=1),
    "8-bit scores": lambda z: (softmax(z, axis=1) * 255).round().astype(np.uint8),
    "label": lambda z: z.argmax(axis=1),
    "label as a float": lambda z: z.argmax(axis=1).astype(np.float32),
    "name": lambda z: NAMES[z.argmax(axis=1)],
    "best two": lambda z: np.argsort(-z, axis=1)[:, :2],
}


def differing(theirs, ours, logits=LOGITS, spread=10):
    """The first of `ours` is the class output."""
    specs = tuple(TensorSpec(name, v.dtype.name, v.shape[1:]) for name, v in ours.items())
    tap = Tap("logits", "float32", 1, logits.shape[1], 1)
    model_spec = ModelSpec(TensorSpec("x", "float32", (1,)), 1, specs, specs[0].name, tap, ())
    blank = np.zeros(len(logits))
    unused = ["prediction", "flagged", "p_value", "reason", "second_opinion", "columns"]
    columns = dict.fromkeys(unused, blank)
    response = ModelInferResponse()
    for name, value in theirs.items():
        add_output(response, name, value)
    return differing_rows(
        read_outputs(response), Result(outputs=ours, logits=logits, **columns), model_spec, spread
    )


@pytest.mark.parametrize("head", HEADS.values(), ids=HEADS)
def test_a_tipped_tie_agrees_and_another_class_does_not_whichever_output_is_asked_for(head):
    for ours in ({"out": head(LOGITS)}, {"logits": LOGITS, "out": head(LOGITS)}):
        assert differing({"out": head(TIPPED)}, ours) == 0
        assert differing({"out": head(ROLLED)}, ours) >= 2


def test_a_near_tie_does_not_excuse_a_third_class_or_a_sure_answer():
    assert differing({"label": np.array([0, 1, 2])}, {"label": LOGITS.argmax(axis=1)}) == 1
    sure = np.array([*LOGITS[:2], [3, 9, -8]], np.float32)
    assert differing({"logits": sure}, {"logits": LOGITS}) == 1


def test_a_clear_margin_may_not_be_overturned_by_small_changes():
    ours = np.array([[5, 4, -15]], np.float32)
    assert differing({"logits": ours[:, [1, 0, 2]]}, {"logits": ours}, ours) == 1


@pytest.mark.parametrize(("factor", "rows"), [(1.02, 0), (1.5, 3), (np.nan, 3)])
def test_the_same_class_with_other_scores_is_another_answer(factor, rows):
    assert differing({"logits": LOGITS * factor}, {"logits": LOGITS}) == rows


def test_rounding_follows_the_size_of_the_models_logits():
    ours = np.array([[0.5, -0.5]], np.float32)
    assert differing({"logits": -ours}, {"logits": ours}, ours, spread=2500) == 0
    assert differing({"logits": -ours}, {"logits": ours}, ours, spread=10) == 1


def test_one_sigmoid():
    ours = np.array([[0.499], [0.01], [1]], np.float32)
    logits = np.array([[0, -0.004], [0, -4.6], [0, 30]])
    assert differing({"p": ours + np.float32(0.002)}, {"p": ours}, logits) == 0
    assert differing({"p": 1 - ours}, {"p": ours}, logits) == 2


@pytest.mark.parametrize("count", [1, 3])
def test_a_ranking_is_compared_with_or_without_labels(count):
    for suffix in ("", ":a:label"):
        assert differing({"z": top_classes(TIPPED, count) + suffix}, {"z": LOGITS}) == 0
        assert differing({"z": top_classes(ROLLED, count) + suffix}, {"z": LOGITS}) == 3


def test_a_ranking_of_the_whole_tensor_is_compared():
    def ranked(z):
        return {"z": top_classes(z.reshape(1, -1), 2)[0]}

    assert differing(ranked(TIPPED), {"z": LOGITS}) == 0
    assert differing(ranked(ROLLED), {"z": LOGITS}) == 2


def test_an_output_of_another_name_is_held_to_the_class():
    ours = {"logits": LOGITS, "features": np.ones((3, 5), np.float32)}
    assert differing({"scores": softmax(LOGITS, axis=1)}, ours) == 0
    assert differing({"features": ours["features"], "scores": ROLLED}, ours) == 3


@pytest.mark.parametrize(
    "theirs",
    [{}, {"z": LOGITS[:, :2]}, {"z": NAMES}, {"z": np.array([["1:7"]] * 3, object)}],
    ids=["nothing", "fewer classes", "text", "no such class"],
)
def test_what_cannot_be_compared(theirs):
    assert differing(theirs, {"z": LOGITS}) is None
