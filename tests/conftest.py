import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import nccr
from tests.support.digits import FIT_ROWS, digits, digits_model
from tests.support.graphs import saved
from tests.support.poison import poisoned_digits

settings.register_profile(
    "seeded", derandomize=True, max_examples=100, deadline=None, database=None
)
settings.load_profile("seeded")

GOLDEN = Path(__file__).parent / "golden"
SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def golden_path():
    return GOLDEN / "format-3.nccr"


@pytest.fixture(scope="session")
def golden(golden_path):
    return nccr.load(golden_path, device="cpu", threads=1)


@pytest.fixture(scope="session")
def golden_rows():
    """Rows with the golden bundle's verdicts on them, none of which is a close call."""
    return dict(np.load(GOLDEN / "format-3.npz"))


@pytest.fixture(scope="session")
def mixed(golden_rows):
    return golden_rows["x"]


@pytest.fixture(scope="session")
def clean(golden_rows):
    return golden_rows["x"][~golden_rows["flagged"]]


@pytest.fixture(scope="session")
def adversarial(golden_rows):
    return golden_rows["x"][golden_rows["reason"] == "adversarial"]


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    return saved(digits_model(), tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="session")
def data_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "clean.npz"
    x, y = digits()
    np.savez(path, x=x[FIT_ROWS], y=y[FIT_ROWS])
    return path


@pytest.fixture(scope="session")
def fitted(model_path, data_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return nccr.fit(model_path, data_path, fpr=0.05, seed=0)


@pytest.fixture(scope="session")
def poisoned(tmp_path_factory):
    return poisoned_digits(tmp_path_factory.mktemp("poisoned"))


@pytest.fixture(scope="session")
def scanned(poisoned, tmp_path_factory):
    """A scan of `poisoned`, and its folder."""
    folder = tmp_path_factory.mktemp("scanned")
    return nccr.scan(poisoned.path, poisoned.model, folder=folder, threads=1), folder


@pytest.fixture
def no_gradients(monkeypatch):
    """Makes `fit` quick, as it is without the train extra."""
    monkeypatch.setattr("nccr.toolkit.extras.find_spec", lambda name: None)


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs real models and data in a folder named shared, beside the checkout")
    return SHARED


@pytest.fixture
def tab():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    quiet = ("background-networking", "component-update", "sync", "quic")
    with sync_playwright() as playwright:
        flags = [f"--disable-{name}" for name in quiet]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield browser.new_page(viewport={"width": 1200, "height": 800}, offline=True)
        browser.close()
