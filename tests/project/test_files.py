import os

import pytest

from fcgen.errors import UsageError
from fcgen.project.files import replacing, write_atomically
from fcgen.project.generated import DIFF_LINES, difference


def test_a_new_file_gets_its_folders_and_the_usual_permissions(tmp_path):
    usual = tmp_path / "usual"
    usual.write_text("")
    path = tmp_path / "a" / "b" / ("n" * 250)
    write_atomically(path, "é\n")
    assert path.read_bytes() == b"\xc3\xa9\n"
    assert path.stat().st_mode == usual.stat().st_mode
    assert list(path.parent.iterdir()) == [path]


def test_a_link_and_its_files_permissions_are_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space"), UsageError)],
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure, raised):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(raised), replacing(path) as draft:
        draft.write_text("half")
        raise failure
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_pipe_is_written_to_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(pipe, "through")
    assert os.read(reader, 100) == b"through"
    os.close(reader)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(UsageError, match="cannot write"):
        write_atomically(tmp_path, "text")


def test_a_lost_final_line_end_shows_in_the_diff(tmp_path):
    assert difference(tmp_path, "a", "a\n")[-1] == "+"


def test_a_huge_file_is_not_compared_line_by_line(tmp_path):
    lines = difference(tmp_path, "a\n" * DIFF_LINES, "b\n" * DIFF_LINES)
    assert "too long" in lines[-1]
