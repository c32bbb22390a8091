"""The `fcgen` process."""

import gc
import sys
from contextlib import suppress

_RUN_MODELS_ON_FILES = (["train"], ["predict"], ["evaluate"], ["export"])


def run() -> int:
    # Importing makes many objects and no garbage, and at exit nothing needs sweeping.
    gc.set_threshold(200_000)
    if sys.argv[1:2] in _RUN_MODELS_ON_FILES:
        gc.set_threshold(1_000_000)  # for torch
        _keep_pandas_from_arrow()
    from fcgen.cli import main

    status = main()
    gc.freeze()
    return status


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def _keep_pandas_from_arrow() -> None:
    """Arrow tries pandas once, for its first value. That import takes a fifth of a second."""
    sys.meta_path.insert(0, finder := _NoPandas())
    with suppress(ImportError):  # The command will say what to install.
        import pyarrow as pa

        pa.scalar(0)
    sys.meta_path.remove(finder)


if __name__ == "__main__":
    sys.exit(run())
