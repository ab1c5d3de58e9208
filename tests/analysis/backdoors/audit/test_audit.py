import json

import numpy as np
import pytest
import torch
from torch import nn

import nccr
from nccr.analysis.backdoors.searches.searcher import Searcher
from nccr.demo.network import to_onnx
from tests.support.backdoors import (
    TONE_TARGET,
    all_to_all_model,
    hums,
    unseen_digits,
    whistle_model,
)
from tests.support.digits import network
from tests.support.graphs import saved
from tests.support.poison import TARGET

HOSTILE = "<img src=x onerror=document.title=1>$\\x^$ "
pytestmark = pytest.mark.filterwarnings("ignore:There are only")


@pytest.fixture(scope="module")
def audited(poisoned, tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("audit"), [f"{HOSTILE}{i}" for i in range(10)]
    return nccr.audit(poisoned.model, unseen_digits(), folder=folder, classes=names), folder


def test_a_backdoor_is_found_with_its_target(audited):
    result, folder = audited
    assert (result.verdict, result.targets) == ("backdoored", [TARGET])
    assert json.loads((folder / "report.json").read_text()) == result.report
    first, *others = result.report["classes"]
    assert first["score"] > result.report["threshold"] > max(each["score"] for each in others)
    assert max(trigger["success"] for trigger in first["triggers"]) > 0.5


def test_the_page_shows_the_verdict_and_the_trigger_and_keeps_names_as_text(audited, tab):
    address, fetched = (audited[1] / "index.html").as_uri(), []
    tab.on("request", lambda request: fetched.append(request.url))
    tab.goto(address)

    assert tab.title().startswith("Backdoored")
    assert tab.inner_text("section h2") == f"Triggers for class {TARGET} ({HOSTILE}{TARGET})"
    for selector, count in {"img#scores": 1, ".trigger img": 3 * 4 * 3}.items():
        widths = tab.eval_on_selector_all(selector, "all => all.map(img => img.naturalWidth)")
        assert np.count_nonzero(widths) == count
    assert tab.locator("#blind li").count() == len(audited[0].report["cannot_see"])
    assert tab.locator("table tr").count() == 11
    assert [url for url in fetched if not url.startswith("data:")] == [address]
    tab.set_viewport_size({"width": 390, "height": 800})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_clean_model_is_not_accused_and_needs_no_labels(model_path):
    result = nccr.audit(model_path, unseen_digits()[0])
    assert (result.verdict, result.targets) == ("no evidence", [])


def test_an_all_to_all_backdoor_is_found(tmp_path):
    result = nccr.audit(saved(all_to_all_model(), tmp_path), unseen_digits(), folder=tmp_path / "a")
    assert result.verdict == "backdoored"
    assert len(result.targets) > 5
    assert "without a fixed target" in (tmp_path / "a" / "index.html").read_text()


def test_a_backdoor_in_sound_is_found(tmp_path):
    result = nccr.audit(saved(whistle_model(), tmp_path), hums(200, 1), folder=tmp_path / "a")
    assert result.targets == [TONE_TARGET]
    assert "spectrograms" in (tmp_path / "a" / "index.html").read_text()


def test_a_model_is_not_cleared_on_some_of_its_classes(model_path, monkeypatch):
    monkeypatch.setattr(Searcher, "classes_at_once", 2)
    result = nccr.audit(model_path, unseen_digits(), budget=1e-4)
    assert result.verdict == "inconclusive"
    assert "2 of the 10 classes" in result.reason


def test_rows_that_the_model_gets_wrong_decide_nothing(poisoned):
    x, y = unseen_digits()
    result = nccr.audit(poisoned.model, (x, np.random.default_rng(0).permutation(y)))
    assert (result.verdict, result.targets) == ("inconclusive", [])
    assert "of these rows right" in result.reason


@pytest.mark.filterwarnings("ignore:The conversion looks wrong")
def test_wrong_preprocessing_clears_no_model_and_stops_a_repair(poisoned, tmp_path):
    x, y = unseen_digits()
    data, wrong = ((255 * x).round().astype(np.uint8), y), {"mean": [0.9], "std": [0.1]}
    result = nccr.audit(poisoned.model, data, **wrong)
    assert result.verdict == "inconclusive"
    assert "conversion looks wrong" in result.reason
    with pytest.raises(nccr.InputError, match="conversion looks wrong"):
        nccr.repair(poisoned.model, data, tmp_path / "new.onnx", **wrong)


@pytest.mark.filterwarnings("ignore:The model's answers contradict", "ignore:.*sorted")
def test_names_in_the_wrong_order_are_not_shown(poisoned):
    x, y = unseen_digits()
    result = nccr.audit(poisoned.model, (x, np.array([*"jihgfedcba"])[y]))
    assert f"to class {TARGET} than" in result.reason


def test_a_model_whose_gradients_mislead_is_neither_cleared_nor_accused(tmp_path):
    class Rough(nn.Module):
        def forward(self, x):
            return x + 0.01 * torch.sin(1e4 * x)

    model = saved(to_onnx(nn.Sequential(Rough(), network()), side=8), tmp_path)
    result = nccr.audit(model, unseen_digits()[0])
    assert result.verdict == "inconclusive"
    assert "gradients mislead" in result.reason


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Constant folding")
def test_a_table_gets_no_verdict(tmp_path):
    padded = nn.Sequential(nn.ZeroPad1d((1, 0)), nn.Unflatten(1, (1, 8, 8)), network())
    x = unseen_digits()[0].reshape(-1, 64)[:, 1:]
    torch.onnx.export(padded, (torch.tensor(x[:1]),), tmp_path / "table.onnx", dynamo=False)
    result = nccr.audit(tmp_path / "table.onnx", x)
    assert result.verdict == "inconclusive"
    assert "neither pictures nor sound" in result.reason


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (lambda x, y: np.repeat(x[:20], 10, axis=0), "has 20 distinct rows"),
        (lambda x, y: x[y == 0], "needs 15 of other classes"),
        (lambda x, y: np.concatenate([x[:300], 255 * x[300:]]), "a range mistake"),
    ],
)
def test_rows_that_cannot_serve_are_refused(model_path, rows, message, tmp_path):
    with pytest.raises(nccr.InputError, match=message):
        nccr.audit(model_path, rows(*unseen_digits()), folder=tmp_path / "audit")
    assert not (tmp_path / "audit").exists()
