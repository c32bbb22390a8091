from pathlib import Path

from fcgen.compiler.catalog.layers import KINDS
from fcgen.views.reference import render_reference

PAGE = Path(__file__).parents[3] / "docs" / "layers.md"


def test_the_page_is_fresh():
    fresh = PAGE.read_text(encoding="utf-8") == render_reference()
    assert fresh, "run `python -m fcgen.views.reference > docs/layers.md`"


def test_every_kind_is_listed_with_all_its_options():
    entries = {}
    for entry in render_reference().split("\n### ")[1:]:
        names, _, text = entry.partition("\n")
        entries |= dict.fromkeys(names.split(", "), text)
    for name, kind in KINDS.items():
        assert all(f"`{option.name}`" in entries[name] for option in kind.options)
