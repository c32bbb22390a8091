"""The values of a `--format` option. A new format is one file in a folder of them."""

import os
from importlib import import_module
from typing import Generic, TypeVar

Writer = TypeVar("Writer")


class Formats(Generic[Writer]):
    """Each public module of the package is a format, and its `write` prints it."""

    def __init__(self, package: str, folder: str) -> None:
        self._package = package
        files = [file for file in os.listdir(folder) if not file.startswith("_")]
        self.names = sorted(file[:-3] for file in files if file.endswith(".py"))

    def writer(self, name: str) -> Writer:
        write: Writer = import_module(f"{self._package}.{name}").write
        return write
