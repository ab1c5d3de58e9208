import pytest

from nccr import InputError
from nccr.training.scan.output.places import Places


@pytest.mark.parametrize(
    ("folder", "clean", "cause"),
    [
        ("data/out", None, "which the scan reads"),
        ("link/out", None, "which the scan reads"),
        ("out", "list.csv", "which the scan reads"),
        ("out", "alias.csv", "which the scan reads"),
        ("out", "data/clean.csv", "which the scan reads"),
        ("out", "out/samples.csv", "overwrite the scan's results"),
        ("out", "clean.npz", r"name of a \.csv file"),
    ],
)
def test_nothing_is_written_over_an_input_or_a_result(folder, clean, cause, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "link").symlink_to("data")
    (tmp_path / "list.csv").touch()
    (tmp_path / "alias.csv").hardlink_to(tmp_path / "list.csv")
    places = Places(tmp_path / folder, clean and tmp_path / clean)
    with pytest.raises(InputError, match=cause):
        places.require_apart_from(tmp_path / "data", str(tmp_path / "list.csv"))


def test_two_scans_cannot_share_a_folder(tmp_path):
    first, second = Places(tmp_path), Places(tmp_path)
    with first.workspace(), pytest.raises(InputError, match="another scan"), second.workspace():
        pass
