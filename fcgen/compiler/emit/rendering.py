"""A network as the text of a Python module."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from fcgen.compiler.emit import imports
from fcgen.compiler.emit.classes import write_classes
from fcgen.compiler.emit.code import Line
from fcgen.compiler.emit.docstrings import comment_text, docstring
from fcgen.compiler.emit.layout import wrap
from fcgen.compiler.resolve.network import Network


def _lay_out(lines: tuple[Line, ...], indent: int) -> str:
    return "\n".join(
        wrap(text, indent + 4 * depth, note) for text, depth, note in lines
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("fcgen.templates", "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(wrap=wrap, lines=_lay_out, docstring=docstring)
    return environment.get_template("module.py.j2")


def render(network: Network, origin: str) -> str:
    """`origin` is how the header names the spec."""
    written = write_classes(network)
    classes = [imports.unshadow(code) for code in written.written]
    return _template().render(
        origin=comment_text(origin),
        lifted_lints=imports.ambiguity_codes(classes),
        sections=imports.import_sections(classes),
        custom_imports=imports.custom_imports(written.imports),
        classes=classes,
    )
