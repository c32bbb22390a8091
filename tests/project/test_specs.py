from pathlib import Path

import pytest

from fcgen.errors import UsageError
from fcgen.project.settings import read_settings
from fcgen.project.specs import find_specs, module_name, origin_of


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def test_a_folder_gives_its_specs_in_order_and_each_once():
    specs = ["specs/B.YML", "specs/a.yaml", "specs/c.json", "specs/deep/d.yaml"]
    touch(*specs, "specs/notes.md", "specs/._a.yaml", "specs/.old/e.yaml")
    touch("specs/fcgen.schema.json")
    Path("specs/loop").symlink_to(".")
    assert find_specs(None) == list(map(Path, specs))
    twice = [Path("specs"), Path("specs/a.yaml").absolute()]
    assert find_specs(twice) == list(map(Path, specs))


def test_finding_nothing_is_never_a_success():
    with pytest.raises(UsageError, match="no folder specs"):
        find_specs(None)
    touch("specs/notes.md")
    with pytest.raises(UsageError, match="no specs in specs"):
        find_specs(None)


@pytest.mark.parametrize(
    ("file", "module"),
    [
        ("FCN.yaml", "FCN"),
        ("my-model.v2.yaml", "my_model_v2"),
        ("2 layers.yml", "model_2_layers"),
        ("class.json", "class_"),
        ("__init__.yaml", "init_"),
        ("re\u0301seau.yaml", "r\xe9seau"),
    ],
)
def test_module_names(file, module):
    assert module_name(Path(file)) == module


def test_the_origin_is_relative_to_the_nearest_project():
    spec = Path("a/b/net.yaml")
    assert origin_of(spec) == "a/b/net.yaml"
    assert origin_of(spec, Path("a/out")) == "b/net.yaml"
    touch("pyproject.toml")
    assert origin_of(spec) == origin_of(spec.absolute()) == "a/b/net.yaml"
    touch("a/pyproject.toml")
    assert origin_of(spec) == "b/net.yaml"


def test_settings_are_relative_to_their_file(monkeypatch):
    assert read_settings() == (Path("specs"), Path("generated"))
    settings = '\ufeff[tool.fcgen]\r\nout = "src/nets"\r\n'
    Path("pyproject.toml").write_bytes(settings.encode())
    Path("src").mkdir()
    monkeypatch.chdir("src")
    assert read_settings() == (Path("../specs"), Path("../src/nets"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[tool.fcgen]\nspec = 'a'", "did you mean specs"),
        (b"[tool.fcgen]\nout = ['a']", "folder's path"),
        (b"[tool]\nfcgen = 1", "not a table"),
        (b"[tool.fcgen\n", "line 1"),
        ("[tool.fcgen]".encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_settings_name_their_cause(content, cause):
    Path("pyproject.toml").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        read_settings()
