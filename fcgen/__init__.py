"""Turn a short YAML spec into PyTorch source, with every shape checked."""

__version__ = "0.2.0"
__all__ = [
    "Diagnostic",
    "Refusal",
    "Run",
    "SpecError",
    "fit",
    "generate",
    "load",
    "load_run",
    "train",
    "validate",
]

# Names are imported on first use, so that a command loads only what it needs.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from fcgen.api import generate, load, validate
    from fcgen.compiler.diagnostics import Diagnostic, SpecError
    from fcgen.errors import Refusal
    from fcgen.runs.api import train
    from fcgen.runs.run import Run, load_run
    from fcgen.training import fit
else:
    _HOMES = {
        "Diagnostic": "fcgen.compiler.diagnostics",
        "Refusal": "fcgen.errors",
        "Run": "fcgen.runs.run",
        "SpecError": "fcgen.compiler.diagnostics",
        "fit": "fcgen.training",
        "generate": "fcgen.api",
        "load": "fcgen.api",
        "load_run": "fcgen.runs.run",
        "train": "fcgen.runs.api",
        "validate": "fcgen.api",
    }

    def __getattr__(name: str) -> object:
        from importlib import import_module

        from fcgen.errors import EXTRA_OF, how_to_install

        if name not in _HOMES:
            raise AttributeError(f"module 'fcgen' has no attribute {name!r}")
        try:
            return getattr(import_module(_HOMES[name]), name)
        except ModuleNotFoundError as error:
            if extra := EXTRA_OF.get(error.name):
                help = how_to_install(extra)
                error.add_note(f"fcgen.{name} needs the {extra} extra: {help}")
            raise

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
