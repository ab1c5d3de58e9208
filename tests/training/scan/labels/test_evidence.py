from types import SimpleNamespace

import numpy as np
import pytest

from nccr.training.scan.confirmation.evidence import PoisonEvidence
from nccr.training.scan.labels.check import LabelCheck
from nccr.training.scan.labels.evidence import (
    FOREIGN,
    LOOKALIKE,
    OTHER,
    OWN,
    Comparison,
    crowded_classes,
    in_view_of_content,
    relabelling_evidence,
)


def strength(marked, foreign, position, *, own=0, lookalikes=0, kinds=4, chance=0.1):
    """`marked` of the `foreign` rows lie at `position`, and they look like `kinds` of class."""
    groups = np.repeat([FOREIGN, LOOKALIKE, OWN, OTHER], [foreign, foreign, 40, 250])
    positions = np.random.default_rng(0).normal(size=len(groups))
    positions += own * (groups == OWN) + lookalikes * (groups == LOOKALIKE)
    positions[:marked], rows = position, np.arange(len(groups))
    check = LabelCheck(-np.ones(len(rows)), np.full(len(rows), chance), rows % kinds, 0.9)
    return relabelling_evidence("warp", positions, Comparison(rows, [], groups), check)[0].strength


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ((9, 33, 10), {}),
        ((11, 20, 3.5), {}),
        ((11, 20, 3.5), {"kinds": 1, "chance": 0.5}),
    ],
)
def test_a_plain_mark_on_a_few_rows_or_a_faint_one_on_many_is_confirmed(case, options):
    assert strength(*case, **options) >= 1


@pytest.mark.parametrize(
    ("case", "options"),
    [
        pytest.param((5, 6, 20), {}, id="too few rows"),
        pytest.param((6, 30, 3.5), {}, id="as many as chance gives"),
        pytest.param((60, 400, 3.5), {}, id="a small share of a large class"),
        pytest.param((50, 90, 8), {"own": 3}, id="the class's own look"),
        pytest.param((30, 40, 8), {"lookalikes": 8}, id="the look of their true class"),
        pytest.param((20, 25, 3.5), {"kinds": 1}, id="a borderline kind of the class"),
    ],
)
def test_natural_groups_are_not(case, options):
    assert strength(*case, **options) < 0.9


@pytest.mark.parametrize(
    ("counts", "crowded"),
    [([1, 0, 0, 1, 14], [4]), ([20, 20, 25, 20, 50], []), ([0, 0, 0, 0, 5], [])],
)
def test_a_class_is_crowded_only_far_beyond_the_others(counts, crowded):
    classes = np.repeat(np.arange(5), 240)
    foreign = np.tile(np.arange(240), 5) < np.array(counts)[classes]
    check = LabelCheck(np.where(foreign, -1, 1), foreign * 0.5, classes, 0.9)

    assert list(crowded_classes(check, classes, np.ones(len(classes), bool))) == crowded


@pytest.mark.parametrize(
    ("kind", "facts", "left"),
    [
        ("sticker", "pasted reliable one_source encoded", 5),
        ("sticker", "pasted one_source encoded", 0),
        ("sticker", "pasted encoded", 5),
        ("sticker", "pasted fixed encoded", 0),
        ("sticker", "reliable encoded", 0.95),
        ("pattern", "reliable encoded", 5),
        ("pattern", "reliable one_source", 5),
        ("pattern", "reliable one_source encoded", 0.95),
        ("colour", "", 0),
    ],
)
def test_what_may_be_a_second_kind_of_picture_is_at_most_doubted(kind, facts, left):
    mark = SimpleNamespace(
        kind=kind,
        offset=0.25 * ("pasted" in facts),
        travel=0.25 * ("fixed" not in facts),
        is_encoded="encoded" in facts,
    )
    circumstances = {name: name in facts for name in ("one_source", "reliable")}

    assert in_view_of_content(PoisonEvidence("", 5, ""), mark, **circumstances).strength == left
