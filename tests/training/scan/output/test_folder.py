import pytest

from nccr import InputError
from nccr.training.scan.output.folder import OutputPaths


@pytest.mark.parametrize(
    ("folder", "clean", "cause"),
    [
        ("data/out", None, "which nccr scan reads"),
        ("link/out", None, "which nccr scan reads"),
        ("out", "list.csv", "which nccr scan reads"),
        ("out", "alias.csv", "which nccr scan reads"),
        ("out", "data/clean.csv", "which nccr scan reads"),
        ("out", "out/samples.csv", "overwrite the scan's results"),
    ],
)
def test_nothing_is_written_over_an_input_or_a_result(folder, clean, cause, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "link").symlink_to("data")
    (tmp_path / "list.csv").touch()
    (tmp_path / "alias.csv").hardlink_to(tmp_path / "list.csv")
    paths = OutputPaths(tmp_path / folder, clean and tmp_path / clean)
    with (
        pytest.raises(InputError, match=cause),
        paths.open(tmp_path / "data", str(tmp_path / "list.csv")),
    ):
        pass
