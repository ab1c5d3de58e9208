import numpy as np
import pytest

import nccr
from nccr.training.scan.confirmation.evidence import PoisonEvidence
from nccr.training.scan.confirmation.trusted import in_view_of_trusted
from tests.support.digits import UNSEEN_ROWS, digits
from tests.support.poison import TARGET, f1, patched


@pytest.mark.parametrize(
    ("inside", "count", "share", "strength"),
    [
        pytest.param(0, 20, 0.3, 1, id="absent from a large cluster"),
        pytest.param(0, 20, 0.1, 0.95, id="absent from a small one, as chance would have it"),
        pytest.param(2, 20, 0.1, 0.95, id="too few to clear it"),
        pytest.param(3, 20, 0.1, 0, id="enough to clear it"),
        pytest.param(3, 100, 0.3, 0.95, id="far fewer than its size predicts"),
    ],
)
def test_trusted_rows_settle_a_doubt_only_if_they_are_telling(inside, count, share, strength):
    doubt = PoisonEvidence("stamp", 0.95, "")
    assert in_view_of_trusted(doubt, np.arange(count) < inside, share).strength == strength


def test_clean_rows_confirm_the_poison(poisoned):
    trusted = tuple(array[UNSEEN_ROWS] for array in digits())
    result = nccr.scan(poisoned.path, poisoned.model, trusted=trusted, threads=1)

    assert f1(result.suspect, poisoned.poison) > 0.97
    assert "trusted rows falls among" in result.report["classes"][TARGET]["evidence"]["account"]


def test_a_cluster_that_the_trusted_rows_share_is_cleared(poisoned):
    x, y = (array[UNSEEN_ROWS].copy() for array in digits())
    x[:20], y[:20] = patched(x[:20]), TARGET
    with pytest.warns(UserWarning, match=f"class '{TARGET}' .* cleared only because"):
        result = nccr.scan(poisoned.path, poisoned.model, trusted=(x, y), threads=1)

    assert not result.suspect.any()


def test_too_few_rows_are_warned_of(poisoned):
    trusted = tuple(array[UNSEEN_ROWS][:30] for array in digits())
    with pytest.warns(UserWarning, match="under 20 rows for 10 of the 10 classes"):
        nccr.scan(poisoned.path, poisoned.model, trusted=trusted, threads=1)


def test_the_set_cannot_vouch_for_itself(poisoned):
    with pytest.raises(nccr.InputError, match="holds the set itself"):
        nccr.scan(poisoned.path, poisoned.model, trusted=str(poisoned.path))


def test_a_label_that_the_set_lacks_is_refused(poisoned):
    with pytest.raises(nccr.InputError, match="label '12', which the set lacks"):
        nccr.scan(poisoned.path, poisoned.model, trusted=(poisoned.x[:9], np.full(9, 12)))
