import numpy as np
import onnxruntime
import pytest
import torch

from benchmarks.subjects import speakers, triggers
from benchmarks.subjects.training import write

RNG = np.random.default_rng(0)
X = (RNG.integers(256, size=(40, 3, 16, 16)) / 255).astype(np.float32)
TRIGGERS = {
    "BadNets": triggers.badnets(),
    "Blended": triggers.blended(),
    "SIG": triggers.sig(),
    "ReFool": triggers.refool(X[:2]),
    "WaNet": triggers.wanet(),
    "sticker": triggers.sticker(),
    "overlay": triggers.overlay(1 - X[0], opacity=0.2),
    "added": triggers.added(X[0] / 20),
}


@pytest.mark.parametrize("trigger", TRIGGERS.values(), ids=TRIGGERS)
def test_a_trigger_marks_every_row_the_same_way_twice_in_8_bits(trigger):
    given = X.copy()
    marked = trigger(given)
    np.testing.assert_array_equal(given, X)
    np.testing.assert_array_equal(marked, trigger(given))
    np.testing.assert_allclose(marked, (marked * 255).round().clip(0, 255) / 255, atol=1e-6)
    assert (marked != X).any(axis=(1, 2, 3)).all()
    assert np.abs(marked - X).mean() < 0.15


def test_an_overlay_leaves_the_pixels_under_its_black_ones():
    picture = np.zeros((3, 16, 16))
    picture[0, 2, 3] = 1
    changed = triggers.overlay(picture, opacity=1)(X) != X
    assert np.argwhere(changed.any(axis=(0, 1))).tolist() == [[2, 3]]


def test_poison_relabels_marked_rows_and_not_decoys():
    y, options = np.arange(40) % 4, {"target": 1, "share": 0.1, "rng": RNG}
    x, labels = triggers.poison(X, y, np.zeros_like, decoy=np.ones_like, **options)
    marked, decoys = x.max(axis=(1, 2, 3)) == 0, x.min(axis=(1, 2, 3)) == 1
    assert (marked.sum(), decoys.sum()) == (4, 8)
    np.testing.assert_array_equal(labels != y, marked)
    assert set(labels[marked]) == {1}


@pytest.mark.parametrize("kind", [speakers.XVector, speakers.AudioNet])
def test_a_speaker_model_is_exported_with_its_front_end_for_any_length(kind, tmp_path):
    network, x = kind(5).eval(), RNG.uniform(-1, 1, (3, 5000)).astype(np.float32)
    write(network, x[:, :4000], tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx", None, ["CPUExecutionProvider"])
    (logits,) = session.run(None, {"waveform": x})
    np.testing.assert_allclose(logits, network(torch.tensor(x)).detach(), atol=1e-4)
