import os
import stat

import pytest

from nccr import InputError
from nccr.detector.files import FileGroup, atomic_write


def rewrite(path, **options):
    with atomic_write(path, **options) as file:
        file.write(b"new")
    return path.stat()


def test_a_new_file_is_private_unless_it_is_public(tmp_path):
    (tmp_path / "touched").touch(0o644)
    assert stat.S_IMODE(rewrite(tmp_path / "new").st_mode) == 0o600
    assert stat.S_IMODE(rewrite(tmp_path / "touched").st_mode) == 0o600
    (tmp_path / "plain").touch()
    assert rewrite(tmp_path / "public", public=True).st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize("mode", [0o640, 0o444])
def test_a_rewritten_file_keeps_its_mode_and_owner_but_not_its_time(tmp_path, mode):
    (path := tmp_path / "file").write_text("old")
    path.chmod(mode)
    os.utime(path, (1, 1))
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), path.stat().st_gid)
    os.chown(path, *owner)
    now = rewrite(path)
    assert (stat.S_IMODE(now.st_mode), now.st_uid, now.st_gid) == (mode, *owner)
    assert now.st_mtime > 1


def test_a_group_is_replaced_whole_or_not_at_all(tmp_path):
    def write_both():
        with FileGroup() as files:
            files.write(tmp_path / "first", b"new")
            files.write(tmp_path / "absent" / "second", b"new")

    (tmp_path / "first").write_bytes(b"old")
    with pytest.raises(InputError, match="there is no folder"):
        write_both()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "v1").write_text("old")
    (tmp_path / "current").symlink_to("v1")
    rewrite(tmp_path / "current")
    assert ((tmp_path / "current").is_symlink(), (tmp_path / "v1").read_text()) == (True, "new")
