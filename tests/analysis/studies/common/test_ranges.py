from dataclasses import replace

import numpy as np
import pytest

import nccr
from nccr.analysis.studies.common.model import open_studied_model
from nccr.analysis.studies.common.ranges import joint_domain
from nccr.analysis.studies.options import ReadOptions
from nccr.detector.preprocessing.options import Preprocessing
from nccr.toolkit.data.domain import Domain


def test_dim_pixels_span_black_to_white_and_a_few_floats_are_not_8_bit(model_path, unseen, context):
    context = replace(context, reading=ReadOptions(Preprocessing(mean=[0.5], std=[0.25])))
    _, rows = open_studied_model(model_path, (unseen[0] * 100).astype(np.uint8), context)
    domain = rows.sample(5, context.rng("")).domain
    assert (domain.low.item(), domain.span.item(), domain.eight_bit) == (-2, 4, True)

    _, rows = open_studied_model(model_path, unseen[0][:2] * 4 - 2, context)
    assert not rows.sample(2, context.rng("")).domain.eight_bit


def test_two_samples_share_the_range_of_both():
    first, second = np.array([[0, 0], [1, 100]], "f"), np.array([[-1, 0], [0, 50]], "f")
    joint = joint_domain(first, second, Domain.of(first), Domain.of(second))
    assert joint.to_unit(np.array([[0, 50]], "f"))[0, 1] == pytest.approx(0.5, abs=0.01)
    assert joint.low.min() == -1


def test_rows_on_another_scale_are_refused(model_path, train, unseen):
    with pytest.raises(nccr.InputError, match="a range mistake"):
        nccr.study.coverage(model_path, unseen[0] * 255, train=train)
    with pytest.raises(nccr.InputError, match="convert images and uint8 arrays only"):
        nccr.study.robustness(model_path, unseen, mean=0.5, std=0.5)
