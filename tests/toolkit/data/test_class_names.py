import pytest

from nccr import InputError
from nccr.toolkit.data.class_names import read_class_names


def test_class_names_from_the_command_line_or_a_file(tmp_path):
    (tmp_path / "a.txt").write_bytes("cat\r\nhot dog\r\n\r\n".encode("utf-8-sig"))
    (tmp_path / "a.json").write_text('["cat", "hot dog"]')
    for given in ("cat, hot dog", *map(str, tmp_path.iterdir())):
        assert read_class_names(given) == ["cat", "hot dog"]
    with pytest.raises(InputError, match="cannot read"):
        read_class_names("absent.txt")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config.json", '{"id2label": {"1": "no", "0": "yes"}}'),
        ("config.json", '{"label_names": ["yes", "no"]}'),
        ("metadata.yaml", "task: classify\nnames:\n  0: yes\n  1: no\n"),
    ],
)
def test_class_names_from_a_config(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert read_class_names(str(tmp_path / name)) == ["yes", "no"]


@pytest.mark.parametrize(
    ("text", "encoding"), [("cat", "utf-16"), ("cat", "utf-16-le"), ("café", "cp1252")]
)
def test_another_encoding_is_refused(tmp_path, text, encoding):
    (tmp_path / "a.txt").write_text(f"{text}\ndog\n", encoding)
    with pytest.raises(InputError, match=r"a\.txt is not UTF-8 text; save it again"):
        read_class_names(str(tmp_path / "a.txt"))
