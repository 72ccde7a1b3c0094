import pytest

from fedbridge.runtime.files import stage_file, write_atomically


def test_a_staged_file_replaces_its_target_only_when_the_block_ends(tmp_path):
    (path := tmp_path / "file").write_text("old")

    with stage_file(path) as temporary_path:
        temporary_path.write_text("new")
        assert path.read_text() == "old"

    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_keeps_the_target_and_leaves_no_temporary_file(tmp_path):
    (path := tmp_path / "file").write_text("old")

    with pytest.raises(ZeroDivisionError), stage_file(path) as temporary_path:
        temporary_path.write_text("partial")
        raise ZeroDivisionError

    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_an_atomic_write_creates_parent_directories_and_a_private_file(tmp_path):
    write_atomically(path := tmp_path / "keys" / "file", b"content")

    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"content", 0o600)
    assert list(path.parent.iterdir()) == [path]
