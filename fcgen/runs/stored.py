"""Opening a finished run. Its model comes from its spec: model.py is never read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError
from safetensors.torch import load
from torch import nn

from fcgen.compiler.pipeline import compile_bytes, read_file
from fcgen.compiler.resolve.network import Network
from fcgen.errors import Refusal, UsageError
from fcgen.runs import folder
from fcgen.runs.memory import check_loading_fits
from fcgen.runs.models import build_model
from fcgen.runs.preparation import Preparation
from fcgen.text import short


class StoredRun(NamedTuple):
    path: Path
    spec: bytes
    network: Network  # with the params that it was trained with
    preparation: Preparation

    def load_model(self) -> nn.Module:
        check_loading_fits(self.path, self.network)
        model = build_model(self.network)
        weights = self.path / folder.WEIGHTS
        with _reading(weights):
            model.load_state_dict(load(weights.read_bytes()))
        return model.eval()


def read_run(run: Path) -> StoredRun:
    path = run / folder.PREPARATION
    if not path.is_file():
        raise _not_a_run(run)
    with _reading(path):
        preparation = Preparation.from_json(path.read_bytes(), str(path))
    path = folder.spec_in(run)
    if not path.is_file():
        raise Refusal(
            f"{run} has no {path.name}, from which its model is built",
            f"copy the spec that it was trained with to {path}",
        )
    spec = read_file(path)
    compilation = compile_bytes(spec, str(path), preparation.params, stored=True)
    network = compilation.network
    if network is None:
        errors = (each for each in compilation.diagnostics if each.severity == "error")
        raise _damaged(path, str(next(errors)))
    if network.name != preparation.model or compilation.unused_overrides:
        raise _damaged(
            path, f"its name or params are not those in {folder.PREPARATION}"
        )
    return StoredRun(run, spec, network, preparation)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        RuntimeError,
        SafetensorError,
    ) as error:
        raise _damaged(path, " ".join(str(error).split())) from None


def _damaged(path: Path, cause: str) -> Refusal:
    return Refusal(
        f"{path} is damaged, or is from another run: {short(cause, 200)}",
        "copy the run folder again, or train it again",
    )


def _not_a_run(run: Path) -> Refusal:
    if folder.is_unfinished(run):
        return Refusal(f"{run} is not finished", "finish it with fcgen train --resume")
    help = "give a folder that fcgen train wrote"
    if inside := sorted(run.glob(f"*/{folder.PREPARATION}")):
        help = f"name one run in it, such as {inside[0].parent}"
    return UsageError(
        f"{run} is not a run folder: it has no {folder.PREPARATION}", help
    )
