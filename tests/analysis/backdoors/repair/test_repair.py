import onnx
import pytest
from onnxruntime.quantization import quantize_dynamic

import nccr
from tests.support.backdoors import (
    TONE_TARGET,
    backdoor_success,
    hums,
    unseen_digits,
    whistle_model,
    whistled,
)
from tests.support.graphs import run_bare, saved
from tests.support.poison import TARGET

pytestmark = pytest.mark.filterwarnings("ignore:There are only")


@pytest.fixture(scope="module")
def repaired(poisoned, tmp_path_factory):
    path = tmp_path_factory.mktemp("repair") / "new.onnx"
    return nccr.repair(poisoned.model, unseen_digits(), path), path


def test_the_real_trigger_stops_working_and_accuracy_stays(poisoned, repaired):
    result, path = repaired
    assert backdoor_success(poisoned.model) > 0.9
    assert backdoor_success(path) < 0.1
    assert result.targets == result.before.targets == [TARGET]
    assert result.after.verdict != "backdoored"
    assert result.accuracy_after > result.accuracy_before - 0.08  # It rests on 119 rows.
    x, y = (array[:1200][~poisoned.poison] for array in (poisoned.x, poisoned.y))
    assert (run_bare(onnx.load(path), x)[0].argmax(1) == y).mean() > 0.95


def test_only_the_weights_change(poisoned, repaired):
    old, new = onnx.load(poisoned.model), onnx.load(repaired[1])
    onnx.checker.check_model(new)
    assert old.graph.initializer != new.graph.initializer
    for model in (old, new):
        del model.graph.initializer[:], model.metadata_props[:]
    assert old == new


def test_a_backdoor_in_sound_is_removed_from_a_named_target_without_labels(tmp_path):
    x, y = hums(200, 1)
    model, new = saved(whistle_model(), tmp_path), tmp_path / "new.onnx"
    result = nccr.repair(model, x, new, targets=[TONE_TARGET], steps=100)
    before, after = (
        (
            run_bare(onnx.load(path), whistled(x[y != TONE_TARGET]))[0].argmax(1) == TONE_TARGET
        ).mean()
        for path in (model, new)
    )
    assert before > 0.9 > 0.1 > after
    assert (result.accuracy_after, result.agreement) == (None, 1)


def test_a_quantised_model_is_refused(poisoned, tmp_path):
    quantize_dynamic(poisoned.model, tmp_path / "int8.onnx", op_types_to_quantize=["MatMul"])
    with pytest.raises(nccr.InputError, match="a quantised model cannot be retrained"):
        nccr.repair(tmp_path / "int8.onnx", unseen_digits(), tmp_path / "new.onnx")
    assert not (tmp_path / "new.onnx").exists()


def test_it_replaces_only_an_earlier_repair(poisoned, model_path, repaired):
    def refusal(target):
        before = target.read_bytes()
        with pytest.raises(nccr.InputError) as error:
            nccr.repair(poisoned.model, unseen_digits(), target, targets=[10])
        assert target.read_bytes() == before
        return str(error.value)

    assert "would overwrite an input" in refusal(poisoned.model)
    assert "is not a model from nccr repair" in refusal(model_path)
    assert "--targets names class 10" in refusal(repaired[1])
