from concurrent.futures import ThreadPoolExecutor

import pytest

from nccr.analysis.review.index import MarkChange, QuarantineIndex
from nccr.detector.detector import bundle_of
from nccr.detector.errors import InputError
from tests.support.reviews import marks_in, quarantined
from tests.support.sidecars import eventually, running


@pytest.fixture
def index_of(golden):
    return lambda root, model="digits": QuarantineIndex(root, model, bundle_of(golden))


def test_it_follows_a_sidecar_and_marks_outlast_expiry(golden, adversarial, index_of, tmp_path):
    index, folder = index_of(tmp_path), tmp_path / "digits"
    # There is room for four rows.
    with running({"digits": golden}, quarantine=tmp_path, quarantine_mib=1 / 64) as served:
        assert not index.refresh().entries
        served.infer(adversarial[:2])
        eventually(lambda: len(index.refresh().entries) == 2)
        marked, expired = (each.name for each in index.refresh().entries)
        assert index.change_marks([MarkChange(0, "", "harmless")])[0]
        served.infer(adversarial[2:8])
        eventually(lambda: served.metric("nccr_quarantine_rows_total", outcome="stored") == 8)

    assert not (folder / expired).exists()
    assert index.change_marks([MarkChange(1, "", "attack")]) == ([], "")
    marks = {each.name: each.mark for each in index_of(tmp_path).refresh().entries}
    assert marks.pop(marked) == "harmless"
    assert list(marks.values()) == [""] * 4


def test_two_reviews_never_overwrite_each_other(adversarial, index_of, tmp_path):
    quarantined(tmp_path, adversarial[:10])
    indexes = {mark: index_of(tmp_path) for mark in ("attack", "harmless")}
    for index in indexes.values():
        index.refresh()

    def mark_all(mark):
        return indexes[mark].change_marks(MarkChange(n, "", mark) for n in range(10))[0]

    with ThreadPoolExecutor() as pool:
        made = list(map(len, pool.map(mark_all, indexes)))
    assert made == marks_in(tmp_path)
    assert sum(made) == 10


def test_a_folder_that_cannot_be_made_is_reported(adversarial, index_of, tmp_path):
    [row] = quarantined(tmp_path, adversarial[:1])
    index = index_of(tmp_path)
    index.refresh()
    (tmp_path / "marked-attack").write_text("in the way")
    made, problem = index.change_marks([MarkChange(0, "", "attack")])
    assert (made, row.exists()) == ([], True)
    assert "cannot move rows" in problem


def test_the_bundles_name_chooses_among_several_models(adversarial, index_of, tmp_path):
    quarantined(tmp_path / "digits", adversarial[:2])
    quarantined(tmp_path / "digits" / "sample", adversarial[:3], sampled=True)
    quarantined(tmp_path / "other", adversarial[:1])
    assert len(index_of(tmp_path).refresh().entries) == 2
    with pytest.raises(InputError, match="several models"):
        index_of(tmp_path, "renamed").refresh()
