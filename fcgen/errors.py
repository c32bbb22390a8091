"""What is raised when input other than a spec cannot be used, or an extra is missing."""

_EXTRAS = {
    "train": "torch numpy safetensors pyarrow python_calamine filelock",
    "export": "onnx onnxruntime onnxscript",
    "lsp": "pygls lsprotocol",
}
EXTRA_OF = {name: extra for extra, names in _EXTRAS.items() for name in names.split()}


class Refusal(ValueError):
    """Input other than a spec cannot be used: data, weights, a run. Exit status 1."""

    def __init__(self, message: str, help: str = "") -> None:
        super().__init__(message, help)
        self.message = message
        self.help = help

    def __str__(self) -> str:
        return f"{self.message}\n  help: {self.help}" if self.help else self.message


class UsageError(Refusal):
    """A wrong argument, or a file that cannot be opened. Exit status 2."""


def how_to_install(extra: str) -> str:
    return f'pip install "fcgen[{extra}] @ git+URL", or ".[{extra}]" in a clone'
