import pytest

import nccr
from nccr.toolkit.data.opening import open_for_bundle
from tests.support.payments import GOLDEN, payments


@pytest.mark.parametrize(("country", "named"), [("de", False), ("DE ", True)])
def test_a_category_that_the_model_does_not_know_is_named(country, named):
    data = open_for_bundle(nccr.load(GOLDEN), payments(20).assign(country=country))
    assert any("in country (20)" in warning for warning in data.warnings()) == named
