import copy

import onnx
import pytest
import torch

import nccr
from nccr.analysis.studies.retraining import loop
from nccr.detector.graph.inputs import read_inputs
from nccr.detector.graph.load import load_model
from nccr.detector.preprocessing.options import Preprocessing
from nccr.toolkit.data.model_files import listed_classes, with_preprocessor
from tests.support.digits import digits, network, plain_pgd
from tests.support.studies import values

pytestmark = pytest.mark.filterwarnings("ignore:The target was missed", "ignore:.*no more robust")
COUNTS = {"validation_rows": 100, "test_rows": 397}


@pytest.fixture
def retrain(model_path, unseen, tmp_path):
    def run(rows=500, **options):
        data = tuple(array[:rows] for array in digits())
        options = {"test": unseen, "epsilon": 0.12, "target": 1, "max_drop": 1, **options}
        return nccr.study.retrain(model_path, data, folder=tmp_path, **options)

    return run


def test_the_hardened_file_withstands_an_attack_that_is_not_the_projects(retrain, unseen, tmp_path):
    report = retrain(rows=1400, rounds=1, epochs=5, rate=0.05)
    hardened, (x, y) = copy.deepcopy(network()), unseen
    tensors = onnx.load(tmp_path / "hardened.onnx").graph.initializer
    for parameter, tensor in zip(hardened.parameters(), tensors, strict=True):
        parameter.copy_(torch.tensor(onnx.numpy_helper.to_array(tensor)))
    before, after = (
        (own(torch.tensor(plain_pgd(own, x, y, 31 / 255))).argmax(dim=1).numpy() == y).mean()
        for own in (network(), hardened)
    )
    assert after > before + 0.2
    for name, wanted in (("original", before), ("hardened", after)):
        assert values(report, "models", model=name)["ER PGD"] == pytest.approx(wanted, abs=0.05)


@pytest.mark.parametrize(("strategy", "generator"), [("be-st", "attacks"), ("km-st", "adapt")])
def test_more_rounds_go_on_from_the_last(strategy, generator, retrain, monkeypatch):
    first = retrain(strategy=strategy, generator=generator, rounds=1)
    trained, train = [], loop.train
    monkeypatch.setattr(loop, "train", lambda *a, **k: trained.append(len(a[1])) or train(*a, **k))
    second = retrain(strategy=strategy, generator=generator, rounds=2)
    added = [values(second, "rounds", round=number)["added"] for number in (1, 2)]
    assert values(first, "rounds", round=1) == values(second, "rounds", round=1)
    assert trained == [400 + sum(added)]
    assert 0 < min(added) <= max(added) <= 40
    old = [values(second, "models", model=name)["old attacks"] for name in ("original", "hardened")]
    assert old[1] > old[0]


def test_the_loop_stops_at_the_target_or_when_accuracy_falls(retrain, model_path, tmp_path):
    with pytest.warns(UserWarning, match="already meets the target"):
        report = retrain(epsilon=1 / 255, target=0.5)
    assert report["tables"]["result"] == [{"round": 0, "reached": True, **COUNTS}]
    assert onnx.load(tmp_path / "hardened.onnx") == onnx.load(model_path)

    with pytest.warns(UserWarning, match="Round 1 cost .* more than --max-drop"):
        report = retrain(epsilon=0.6, max_drop=0.05, rate=0.3, epochs=1)
    assert report["tables"]["result"] == [{"round": 1, "reached": False, **COUNTS}]


def test_rows_without_labels_are_refused(model_path, unseen, tmp_path):
    with pytest.raises(nccr.InputError, match="training needs labels"):
        nccr.study.retrain(model_path, unseen[0], folder=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_hardened_file_carries_its_preprocessing(retrain, tmp_path):
    retrain(rounds=1, epochs=1, crop=0.875, classes=list("0123456789"))
    path = tmp_path / "hardened.onnx"
    model = load_model(path)
    preprocessing, _ = with_preprocessor(
        Preprocessing(), path, model, read_inputs(model.proto)[0][0]
    )
    assert (preprocessing.crop, listed_classes(path, model)) == (0.875, list("0123456789"))
