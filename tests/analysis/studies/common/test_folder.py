import pytest

from nccr import InputError
from nccr.analysis.studies.common.folder import open_folder


def enter(folder, study="fuzz", inputs=()):
    with open_folder(folder, study, inputs) as (_, cache):
        cache.step("s", 1, dict)


def test_a_folder_with_other_files_or_another_study_is_left_alone(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "coverage.csv").write_text("my notes")
    enter(tmp_path / "other", "retrain")
    enter(tmp_path / "other", "retrain")
    for name in ("mine", "other"):
        with pytest.raises(InputError, match="not from nccr study fuzz"):
            enter(tmp_path / name)
    assert [path.name for path in (tmp_path / "mine").iterdir()] == ["coverage.csv"]


def test_a_study_writes_neither_over_nor_into_what_it_reads(tmp_path):
    for source in (tmp_path, tmp_path / "out" / "hardened.onnx"):
        with pytest.raises(InputError, match="which nccr study reads"):
            enter(tmp_path / "out", inputs=[source])


def test_two_studies_do_not_share_a_folder_and_a_refused_one_leaves_nothing(tmp_path):
    with open_folder(tmp_path / "out", "fuzz", []), pytest.raises(InputError, match="another nccr"):
        enter(tmp_path / "out")
    assert not (tmp_path / "out").exists()
