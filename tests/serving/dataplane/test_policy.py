import numpy as np
import pytest

from nccr.serving.dataplane.policy import masked

FLAGGED = np.array([False, True])


@pytest.mark.parametrize(
    ("value", "axis", "expected"),
    [
        (np.int64([3, 4]), 0, [3, -1]),
        (np.uint8([3, 4]), 0, [3, 255]),
        (np.array(["cat", "dog"], object), 0, ["cat", ""]),
        (np.float16([[1, 2], [3, 4]]), 1, [[1, np.nan], [3, np.nan]]),
        (np.float32([1, 2, 3]), 0, [np.nan] * 3),
        (np.float32([1, 2]), None, [np.nan] * 2),
    ],
)
def test_a_masked_row_is_no_class_and_no_score(value, axis, expected):
    np.testing.assert_array_equal(masked(value, FLAGGED, axis), expected)
