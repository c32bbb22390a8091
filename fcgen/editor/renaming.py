"""Renaming a name wherever it is read, and compiling the result to see that it is the same."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fcgen.compiler.catalog.training.groups import is_in_group
from fcgen.compiler.read.lines import Edit
from fcgen.compiler.resolve.network import Network, Result
from fcgen.editor.drafts import Draft
from fcgen.editor.names import Identity, Name, layer_name
from fcgen.editor.workspace import Workspace
from fcgen.errors import Refusal
from fcgen.text import counted

Edits = dict[str, set[Edit]]  # by path


class Renaming(NamedTuple):
    edits: Edits
    warning: str  # about checkpoint keys


def check_renamable(name: Name, workspace: Workspace) -> None:
    source = workspace.source(name.span.path)
    start, end = source.extent(name.span)
    is_written = name.word in re.findall(r"\w+", source.text[start:end])
    if name.word == "input" or not is_written:
        raise Refusal(
            f"fcgen gave the name {name.word}: write a name of your own first"
        )


def rename(name: Name, new: str, workspace: Workspace, folder: Path | None) -> Renaming:
    """Raises Refusal unless every spec that it touches still means the same."""
    check_renamable(name, workspace)
    if not new.isidentifier():
        raise Refusal(f"{new!r} is not a name: use letters, digits and underscores")
    before = workspace.users_of(name.span.path, folder)
    _require_valid(before, "first fix the error in")
    renamed = {name.identity: new}
    # Automatic names follow that of a block, or of a param that names a layer.
    trial = _edited(before, _edits(before, renamed), workspace)
    for old, now in zip(_layers(before), _layers(trial), strict=False):
        if old.word != now.word:
            renamed.setdefault(old.identity, now.word)
    edits = _edits(before, renamed)
    after = _edited(before, edits, workspace)
    _require_valid(after, f"calling it {new} would break")
    is_same = _bindings(before) == _bindings(after)
    moved = []
    for old_draft, new_draft in zip(before, after, strict=True):
        was, is_now = old_draft.network, new_draft.network
        if was and is_now:
            is_same &= _meaning(was, name.word, new) == _meaning(is_now, name.word, new)
            pairs = zip(_keys(was), _keys(is_now), strict=False)
            moved += [pair for pair in pairs if pair[0] != pair[1]]
    if not is_same:
        raise Refusal(f"calling it {new} would change what the spec means")
    return Renaming(edits, _warning(moved))


def _require_valid(drafts: Sequence[Draft], complaint: str) -> None:
    for draft in drafts:
        for found in draft.diagnostics:
            if found.severity == "error":
                place = f"{os.path.basename(found.path)}:{found.line}"
                raise Refusal(f"{complaint} {place}: {found.message}")


def _edits(drafts: Sequence[Draft], renamed: dict[Identity, str]) -> Edits:
    return {
        draft.path: {
            (start, end, renamed[name.identity])
            for start, end, name in draft.mentions()
            if name.identity in renamed
        }
        for draft in drafts
    }


def _edited(drafts: Sequence[Draft], edits: Edits, workspace: Workspace) -> list[Draft]:
    texts = workspace.texts | {d.path: d.source.edited(edits[d.path]) for d in drafts}
    return [Draft(each.opened_as, texts[each.path], texts) for each in drafts]


def _layers(drafts: Sequence[Draft]) -> Iterator[Name]:
    return (layer_name(w.step) for draft in drafts for w in draft.words() if w.step)


def _bindings(drafts: Sequence[Draft]) -> list[int]:
    """Which mentions are of one name. It differs if the new name hides or meets another."""
    numbers: dict[Identity, int] = {}
    mentions = [each for draft in drafts for each in draft.mentions()]
    return [numbers.setdefault(each.name.identity, len(numbers)) for each in mentions]


def _meaning(network: Network, old: str, new: str) -> list[object]:
    """The graph, its shapes, its options and its training groups, without the two names."""
    either = re.compile(rf"\b({old}|{new})\b")
    numbers: dict[Result, int] = {}
    meaning: list[object] = []
    for node in network.root.walk():
        edges = [
            numbers.setdefault(r, len(numbers)) for r in (*node.inputs, *node.outputs)
        ]
        options = node.options if node.form in ("layer", "custom") else ()
        text = f"{[str(each.type) for each in node.outputs]} {options}"
        meaning.append((node.form, node.torch_class, edges, either.sub("", text)))
    for group in (network.train or {}).get("param_groups", ()):
        meaning.append([is_in_group(key, group) for key in _keys(network)])
    return meaning


def _keys(network: Network) -> list[str]:
    custom = [f"{node.path}.*" for node in network.root.walk() if node.form == "custom"]
    return [*(entry.key for entry in network.state()), *custom]


def _warning(moved: Sequence[tuple[str, str]]) -> str:
    if not moved:
        return ""
    old, new = moved[0]
    return (
        f"This rename moves {counted(len(moved), 'checkpoint key')}, such as {old} to "
        f"{new}. Saved weights will not load until `fcgen migrate` converts them."
    )
