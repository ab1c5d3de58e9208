from math import sqrt

import numpy as np
import pytest

from nccr.analysis.studies.common.rows import LabelledSample
from nccr.analysis.studies.robustness import attack_measures as measures
from nccr.toolkit.data.domain import Domain
from nccr.toolkit.modalities import Pictures, Tables
from nccr.toolkit.modalities.pictures.view import PictureView


def sample_of(x, axis=None):
    domain = Domain(
        np.zeros(1, "f"), np.ones(1, "f"), "float32", False, Pictures(axis) if axis else Tables()
    )
    return LabelledSample(np.array(x, "f"), np.zeros(len(x), int), np.arange(len(x)), domain)


def test_on_paper_and_only_successes_count():
    clean = sample_of([[0.6, 0.3, 0.2], [0.6, 0.3, 0.2]])
    attacked = np.array([[0.3, 0.5, 0.2], [0.9, 0.05, 0.05]], "f")
    found = measures.attack_measures(np.log, clean, attacked, None)
    assert {name: value for name, value in found.items() if value is not None} == pytest.approx(
        {
            "MR": 0.5,
            "ACAC": 0.5,
            "ACTC": 0.3,
            "NTE": 0.2,
            "ALD L0": 2 / 3,
            "ALD L2": sqrt(0.13) / 0.7,
            "ALD Linf": 0.5,
        }
    )
    failed = measures.attack_measures(np.log, clean, clean.x, None)
    assert (failed["MR"], failed["ACAC"]) == (0, None)


def test_the_similarity_of_flat_pictures_is_that_of_their_brightness():
    dark, light = (np.full((1, 1, 11, 11), level) for level in (0.2, 0.4))
    assert measures.similarity(dark, light) == pytest.approx((0.16 + 1e-4) / (0.2 + 1e-4))


def test_a_change_counts_for_more_where_the_picture_is_flat():
    before = np.zeros((1, 1, 3, 7))
    before[0, 0, 1, 1] = 0.9
    busy, flat = before.copy(), before.copy()
    busy[0, 0, 1, 1], flat[0, 0, 1, 5] = 0.8, 0.1
    assert measures.sensitivity(before, busy) == pytest.approx(0.1 / sqrt(0.09 - 0.01))
    assert measures.sensitivity(before, flat) == pytest.approx(0.1 * 255)


def test_blur_and_jpeg_undo_only_the_attacks_that_need_fine_detail():
    def logits_of(x):  # Class 1 for a bright pixel, or for a fine and faint chequer.
        chequer = np.abs((x * board).mean(axis=(1, 2, 3))) > 0.002
        return np.eye(2)[((x.max(axis=(1, 2, 3)) > 0.9) | chequer).astype(int)]

    board = (-1.0) ** np.indices((16, 16)).sum(axis=0)
    clean = sample_of(np.full((4, 1, 16, 16), 128 / 255), axis=1)
    attacked = clean.x.copy()
    attacked[:2] = 1
    attacked[2, 0, 4:12, 4:12] = 1
    attacked[3] += board / 255
    found = measures.attack_measures(logits_of, clean, attacked, PictureView(clean.domain))
    assert (found["MR"], found["RGB"], found["RIC"]) == (1, 0.75, 0.75)
