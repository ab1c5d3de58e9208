import shutil

import numpy as np
import onnx
import pytest
import torch

import nccr
from tests.support.digits import network, plain_pgd
from tests.support.graphs import saved
from tests.support.studies import two_layers, values

HOSTILE = "=<img src=x onerror=document.title=1>$\\x^$"


@pytest.mark.filterwarnings("ignore")
def test_empirical_robustness_on_paper(tmp_path):
    # The class is the larger of two values, so a row holds if they differ by over two radii.
    path = saved(two_layers(np.eye(2), np.eye(2)), tmp_path)
    x = np.array([[1, 0], [0, 1], [0.7, 0.3], [0.55, 0.45], [0.1, 0.9]], "f")
    report = nccr.study.robustness(path, (x, np.array([0, 1, 0, 0, 0])), epsilon=25 / 255)
    found = values(report, "models")
    assert [found[name] for name in ("accuracy", "ER FGSM", "ER PGD")] == [0.8, 0.6, 0.6]
    assert found["CLEVER Linf"] == pytest.approx((3 * 50 / 255 + 0.05 + 0) / 5)
    assert found["log10 Lipschitz"] == 0
    pgd = values(report, "attacks", attack="PGD")
    assert (pgd["MR"], pgd["ASS"]) == (0.25, None)
    assert pgd["CC"] > 0


@pytest.mark.filterwarnings("ignore:The data has no labels")
def test_without_labels_a_model_with_one_answer_does_not_win(tmp_path):
    for name, last in (("real", np.eye(2)), ("stuck", [[1, 0], [1, 0]])):
        onnx.save(two_layers(np.eye(2), last), tmp_path / f"{name}.onnx")
    x = np.array([[1, 0], [0, 1], [0.1, 0.9]], "f")
    options = {"epsilon": 0.1, "attacks": [], "clever_rows": 0, "folder": tmp_path / "out"}
    with pytest.warns(UserWarning, match="stuck is right on 33%"):
        report = nccr.study.robustness(sorted(tmp_path.glob("*.onnx")), x, **options)
    assert report["summary"].endswith("100.0%, with real.")

    assert (tmp_path / "out" / "defence.csv").exists()
    (tmp_path / "out" / "mine.csv").touch()
    nccr.study.robustness(tmp_path / "real.onnx", x, **options)
    names = {path.stem for path in (tmp_path / "out").glob("*.csv")}
    assert names == {"mine", "models", "nccr"}


def test_the_page_ranks_models_and_keeps_their_names_as_text(model_path, unseen, tab, tmp_path):
    twin = shutil.copy(model_path, tmp_path / f"{HOSTILE}.onnx")
    x, y = (array[:100] for array in unseen)
    options = {"epsilon": 0.1, "attacks": ["pgd"], "clever_rows": 1}
    report = nccr.study.robustness([model_path, twin], (x, y), folder=tmp_path / "o", **options)
    attacked = torch.tensor(plain_pgd(network(), x, y, 26 / 255))
    held = (network()(attacked).argmax(dim=1).numpy() == y).mean()
    assert values(report, "models", rank=1)["ER PGD"] == pytest.approx(held, abs=0.03)
    assert values(report, "models", rank=1) == values(report, "models", rank=2)
    assert report["summary"].endswith(f"with model and {HOSTILE}.")
    assert set(values(report, "defence").values()) == {0}
    assert f"\n'{HOSTILE},2,accuracy," in (tmp_path / "o" / "models.csv").read_text()

    tab.goto((tmp_path / "o" / "index.html").as_uri())
    assert tab.title() == "nccr study robustness"
    assert HOSTILE in tab.locator("h2").all_inner_texts()
    widths = tab.eval_on_selector_all("img", "all => all.map(img => img.naturalWidth)")
    assert np.count_nonzero(widths) == len(widths) == 5
    tab.set_viewport_size({"width": 390, "height": 800})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
