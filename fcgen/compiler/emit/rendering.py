"""A network as the text of a Python module."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from fcgen.compiler.emit.files import write_file
from fcgen.compiler.emit.python import imports, layout
from fcgen.compiler.emit.python.code import ClassCode, Code, Snippet
from fcgen.compiler.emit.python.docstrings import comment_text, docstring
from fcgen.compiler.resolve.network import Network


def _template_of(code: Code) -> str:
    if isinstance(code, Snippet):
        return code.template
    return "class.py.j2" if isinstance(code, ClassCode) else "function.py.j2"


@cache
def _environment() -> Environment:
    """It compiles a template when a file first needs it."""
    environment = Environment(
        loader=PackageLoader("fcgen.templates", "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters.update(
        template=_template_of,
        docstring=docstring,
        class_header=layout.show_class_header,
        signature=layout.show_signature,
        statements=layout.show_statements,
    )
    return environment


def render(network: Network, origin: str, probe: str = "") -> str:
    """`origin` is how the header names the spec.

    `probe` names a function to pass each formula's result through, as no hook sees it.
    """
    file = write_file(network, probe)
    custom_imports = [
        layout.show_import(module, name if alias == name else f"{name} as {alias}")
        for (module, name), alias in sorted(file.imports.items())
    ]
    names = imports.dotted_names(file.written)
    template = _environment().get_template("module.py.j2")
    return template.render(
        origin=comment_text(origin),
        lifted_lints=imports.ambiguity_codes(file.written),
        calls_untyped=imports.calls_untyped(names),
        import_sections=imports.import_sections(names),
        custom_imports=custom_imports,
        definitions=file.written,
        aliases=file.aliases,
    )
