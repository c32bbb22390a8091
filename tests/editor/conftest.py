import pytest

from tests.editor.client import Editor


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with (tmp_path_factory.mktemp("lsp") / "stderr").open("w+") as log:
        editor = Editor(log)
        yield editor
        assert editor.quit() == 0
        log.seek(0)
        assert log.read() == ""


@pytest.fixture
def editor(server):
    yield server
    for path in list(server.texts):
        server.close(path)
    server.messages.clear()


@pytest.fixture
def net(tmp_path):
    """The path of a spec in a new project. It is never saved."""
    (tmp_path / "pyproject.toml").write_text('[tool.fcgen]\nspecs = "my specs"\n')
    (tmp_path / "my specs").mkdir()
    return tmp_path / "my specs/net.yaml"
