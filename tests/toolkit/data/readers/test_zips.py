import zipfile

import pytest

from nccr import InputError
from nccr.toolkit.data.readers import file_kinds as listing
from nccr.toolkit.data.readers import stored_array as stored
from tests.support.data import opened, write_picture


def test_a_zip_that_does_not_say_its_names_are_utf8(tmp_path):
    write_picture(tmp_path / "a.png")
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / "a.png", "cafXX.png")
    path.write_bytes(path.read_bytes().replace(b"cafXX", "café".encode()))
    assert opened(path).name(0) == "café.png"
    path.write_bytes(path.read_bytes().replace("café".encode(), "cafés".encode("cp437")))
    with pytest.raises(InputError, match="not UTF-8; unpack it"):
        opened(path)


def test_size_limits_in_a_zip(tmp_path, monkeypatch):
    write_picture(tmp_path / "a.png")
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / "a.png", "a.png")
        archive.writestr("b.png", bytes(10**5))
    monkeypatch.setattr(listing, "MAX_FILE_BYTES", 10**4)
    data = opened(path)
    assert len(list(data.scan())) == 1
    assert "the limit is" in data.skipped["b.png"]
    monkeypatch.setattr(stored, "MAX_UNPACKED_BYTES", 10**4)
    with pytest.raises(InputError, match="unpacks to"):
        opened(path)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_name_that_a_zip_has_twice(tmp_path):
    write_picture(tmp_path / "a.png")
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        for _ in range(2):
            archive.write(tmp_path / "a.png", "a.png")
    assert list(opened(path).lost) == ["an earlier a.png"]
