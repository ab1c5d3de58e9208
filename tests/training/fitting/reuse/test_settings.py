import hashlib
import json

import pytest

import nccr
from nccr.detector.detector import bundle_of
from tests.support.processes import WITHOUT_TRAIN_EXTRA, run_nccr
from tests.support.sidecars import running

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def old(model_path, data_path, no_gradients, tmp_path):
    options = {"noise": 0.03, "budget": 2, "classes": list("abcdefghij"), "seed": 0}
    nccr.fit(model_path, data_path, 0.05, **options).save(tmp_path / "old.nccr")
    return tmp_path / "old.nccr"


def test_it_takes_the_settings_but_not_the_secret(old, model_path, data_path):
    before, after = bundle_of(nccr.load(old)), bundle_of(nccr.fit(model_path, data_path, like=old))
    assert after.calibration.fpr == 0.05
    assert json.loads(json.dumps(after.recipe["settings"])) == before.recipe["settings"]
    assert after.shown_names == list("abcdefghij")
    assert after.trained_on.tolist() != before.trained_on.tolist()


def test_a_given_option_wins_even_if_it_is_the_default(old, model_path, data_path, tmp_path):
    new = tmp_path / "new.nccr"
    run_nccr(
        "fit",
        model_path,
        data_path,
        "-o",
        new,
        "--like",
        old,
        "--fpr=0.01",
        prelude=WITHOUT_TRAIN_EXTRA,
    )
    assert nccr.load(new).fpr == 0.01
    assert bundle_of(nccr.load(new)).recipe["settings"]["noise"] == [0.03]


def test_a_released_bundle_gives_its_settings(golden_path, model_path, data_path, no_gradients):
    with pytest.raises(nccr.InputError, match="--fast needs"):
        nccr.fit(model_path, data_path, like=golden_path)
    assert nccr.fit(model_path, data_path, like=golden_path, fast=False).fpr == 0.05


def test_a_bundle_names_its_model_file(old, model_path):
    sha256 = hashlib.sha256(model_path.read_bytes()).hexdigest()
    assert sha256 in run_nccr("inspect", old).stdout
    with running({"digits": old}) as served:
        assert served.metric("nccr_model_info", sha256=sha256) == 1
