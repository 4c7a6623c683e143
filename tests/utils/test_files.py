import errno
import os

import pytest

from gda.utils.files import write_atomically


def test_failed_write_keeps_the_old_file_and_leaves_no_other(tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "file").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        write_atomically(path, b"new")
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"file": b"old"}


def test_error_names_the_requested_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"report\.html"):
        write_atomically(tmp_path / "absent" / "report.html", b"")


def test_replaced_file_keeps_its_permissions(tmp_path):
    (path := tmp_path / "file").touch(0o600)
    write_atomically(path, b"new")
    assert path.stat().st_mode & 0o777 == 0o600


def test_symbolic_link_is_followed(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "file")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "file").read_bytes() == b"new"
