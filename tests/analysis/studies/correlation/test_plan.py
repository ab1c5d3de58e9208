import pytest

from nccr import InputError
from nccr.analysis.studies.correlation.plan import EXAMPLE, read_plan


def edited(tmp_path, old, new, encoding="utf-8"):
    text = EXAMPLE.read_text(encoding="utf-8")
    assert old in text
    (tmp_path / "s.toml").write_text(text.replace(old, new, 1), encoding=encoding)
    return read_plan(tmp_path / "s.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_radius_may_be_a_fraction_and_windows_may_have_saved_the_file(encoding, tmp_path):
    plan = edited(tmp_path, "epsilon = 0.1 ", 'epsilon = "8/255" ', encoding)
    assert plan.measuring.epsilon == 8 / 255
    assert plan.members == read_plan(EXAMPLE).members


def test_utf_16_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match="saved as UTF-8"):
        edited(tmp_path, "seed = 0", "seed = 1", "utf-16")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("epsilon = 0.1 ", "epsilon = 8 ", "share of the data's range such as 8/255, not 8"),
        ("epsilon = 0.1 ", "epsilon = 8/255 ", "not valid TOML.*line 5"),
        ("seed = 0", "seed = true", "seed must be a whole number"),
        ("clever_rows", "clever-rows", r"\[robustness\]: .* did you mean clever_rows"),
        ('builtin = "digits"', 'train = "gone.npz"', "there is no 'gone.npz'"),
        ('builtin = "digits"', 'builtin = "digits"\nmean = "a"', "mean must be a list"),
        ('name = "lenet4"', 'name = "lenet1"', r"\[\[model\]\] 2: the name 'lenet1' is taken"),
        ('network = "lenet4"', "", "either a path or a network"),
        ('strategy = "be-st"', 'strategy = ["be-st"]', "strategy must be one of"),
        ("[robustness]", "[[robustness]]", "write it once"),
    ],
)
def test_a_mistake_is_named_with_its_place(old, new, message, tmp_path):
    with pytest.raises(InputError, match=message):
        edited(tmp_path, old, new)
