from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

from nccr import InputError
from nccr.detector.options import (
    EPSILON,
    FLAG,
    PATH,
    Options,
    list_of,
    one_of,
    option,
    some_of,
    whole,
)


@dataclass(frozen=True)
class Inner(Options):
    rows: int = option(5, whole(1, 1000), "")
    internal: int = 0


@dataclass(frozen=True)
class Outer(Options):
    epsilon: float | None = option(None, EPSILON, "")
    sizes: tuple = option((), list_of(EPSILON), "")
    names: tuple = option((), some_of(["pgd", "cw"]), "")
    norm: str = option("linf", one_of(["linf", "l2"]), "")
    fast: bool = option(False, FLAG, "")
    file: Path | None = option(None, PATH, "")
    inner: Inner = field(default_factory=Inner)


def test_text_and_python_values_give_the_same_options():
    typed = {"epsilon": "8/255", "sizes": "1/2, 0.25", "names": "PGD,cw,pgd", "norm": "L2"}
    given = {
        "epsilon": 8 / 255,
        "sizes": np.array([0.5, 0.25]),
        "names": ["pgd", "cw"],
        "norm": "l2",
    }
    wanted = Outer(8 / 255, (0.5, 0.25), ("pgd", "cw"), "l2", inner=Inner(7))
    assert Outer.pick(typed | {"rows": "7"}) == Outer.pick(given | {"rows": np.int64(7)}) == wanted


def test_one_value_is_a_list_and_an_empty_word_is_no_number():
    assert Outer(sizes=0.5, epsilon="") == Outer(sizes=[0.5])


def test_only_declared_options_can_be_set():
    assert [each.name for each in Outer.declared()][-2:] == ["file", "rows"]
    assert Outer.pick({"internal": 3}).inner.internal == 0


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"rows": 0}, "rows must be a whole number from 1 to 1,000, not 0"),
        ({"rows": 1.5}, "not 1.5"),
        ({"rows": True}, "not True"),
        ({"rows": None}, "not None"),
        ({"epsilon": 8}, "above 0 and at most 1, as a share .* not 8"),
        ({"epsilon": "nan"}, "not 'nan'"),
        ({"epsilon": "1/0"}, "not '1/0'"),
        ({"epsilon": "1/2/3"}, "not '1/2/3'"),
        ({"sizes": "0.1,x"}, "sizes must be a list of values, each a number"),
        ({"names": ["fgsm"]}, "each one of pgd, cw"),
        ({"fast": "no"}, "fast must be True or False"),
        ({"file": np.zeros(99)}, "file must be a path, not an array"),
    ],
)
def test_an_error_gives_the_valid_range_and_the_value(given, message):
    with pytest.raises(InputError, match=message):
        Outer.pick(given)
