import os
import subprocess
import sys
import tempfile

from fcgen.data.table import open_table
from tests.data.samples import table

READ_AND_WAIT = """
import pathlib, sys
from fcgen.data.table import open_table
with open_table(pathlib.Path(sys.argv[1])):
    print("open", flush=True)
    sys.stdin.read()
"""


def test_the_copy_that_a_killed_process_left_goes_with_the_next_table(
    tmp_path, monkeypatch
):
    path, temporary = table(tmp_path), tmp_path / "temporary"
    others = temporary / "fcgen-notes"
    others.mkdir(parents=True)
    (others / "lock").touch()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))

    def copies():
        return len(list(temporary.glob("*/table.csv")))

    with subprocess.Popen(
        [sys.executable, "-c", READ_AND_WAIT, path],
        env=os.environ | {"TMPDIR": str(temporary)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        assert process.stdout.readline() == b"open\n"
        with open_table(path), open_table(path):
            assert copies() == 3
        process.kill()
    assert copies() == 1
    with open_table(path):
        assert copies() == 1
    assert sorted(temporary.rglob("*")) == [others, others / "lock"]
