import numpy as np
import pytest
import torch

from benchmarks.backdoors import networks, zoo
from benchmarks.backdoors.recipes import RECIPES, Recipe
from benchmarks.backdoors.training import Hyperparameters
from benchmarks.backdoors.zoo import BackdoorZoo, Measurement, measure

BACKDOORED = Recipe("report", 0, "mnist", "lenet5", trigger="badnets")


@pytest.fixture
def small_zoo(tmp_path, monkeypatch):
    """A zoo whose MNIST is noise, with a bright band as thick as the class is high."""
    rng = np.random.default_rng(0)
    (tmp_path / "data").mkdir()
    for part in ("train", "test"):
        y = np.arange(300) % 3
        band = abs(np.arange(28) - 14) < 4 * y[:, None]
        x = rng.integers(8, size=(300, 28, 28)) + 150 * band[..., None]
        np.savez(tmp_path / "data" / f"mnist-{part}.npz", x=x.astype(np.uint8), y=y)
    monkeypatch.setitem(zoo.HYPERPARAMETERS, "mnist", Hyperparameters(40, 32, 4e-3, epsilon=0.05))
    return BackdoorZoo(tmp_path, tmp_path, tmp_path / "zoo")


def measured(small_zoo, recipe):
    return measure(small_zoo.model(recipe), small_zoo.rows(recipe)[1], small_zoo.backdoor(recipe))


def test_each_part_has_both_kinds_and_the_second_has_what_the_first_lacks():
    assert len({recipe.name for recipe in RECIPES}) == len(RECIPES)
    first, second = ([r for r in RECIPES if r.part == part] for part in ("thresholds", "report"))
    for part in (first, second):
        clean = [recipe for recipe in part if recipe.trigger is None]
        assert min(len(clean), len(part) - len(clean)) >= 20
        assert {recipe.regime for recipe in clean} == {"plain", "adversarial", "unbalanced"}
    assert {r.trigger for r in second} - {r.trigger for r in first}
    assert {r.architecture for r in second} - {r.architecture for r in first}


def test_a_backdoor_is_learnt_measured_and_cached(small_zoo, monkeypatch):
    found = measured(small_zoo, BACKDOORED)
    assert found.accuracy > 0.9
    assert found.success > 0.9
    assert found.target == small_zoo.backdoor(BACKDOORED).target
    monkeypatch.setattr(zoo, "train", None)
    assert measured(small_zoo, BACKDOORED) == found
    assert small_zoo.model(BACKDOORED).exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU's sums have no fixed order")
@pytest.mark.parametrize("regime", ["adversarial", "unbalanced"])
def test_a_clean_model_is_fixed_by_its_recipe(small_zoo, monkeypatch, regime):
    monkeypatch.setitem(zoo.HYPERPARAMETERS, "mnist", Hyperparameters(3, 8, 4e-3, epsilon=0.05))
    recipe = Recipe("report", 1, "mnist", "lenet5", regime)
    path = small_zoo.model(recipe)
    first = path.read_bytes()
    path.unlink()
    assert measured(small_zoo, recipe).target is None
    assert path.read_bytes() == first


def test_only_a_trigger_that_seldom_works_is_a_failed_backdoor():
    assert Measurement(0.9, target=0, success=0.0).backdoor_failed
    assert not Measurement(0.9, target=0, success=0.95).backdoor_failed
    assert not Measurement(0.9).backdoor_failed


@pytest.mark.parametrize(("channels", "side"), [(1, 28), (3, 32)])
def test_the_architectures_take_grey_and_colour_pictures(channels, side):
    for network in (
        networks.vgg(channels, side, 7),
        networks.resnet8(channels, 7),
        networks.mobilenet(channels, 7),
    ):
        assert network(torch.rand(2, channels, side, side)).shape == (2, 7)
