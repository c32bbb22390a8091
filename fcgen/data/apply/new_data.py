"""New data through a run's stored decisions: in pieces, or whole with its targets."""

from collections.abc import Iterator
from typing import NamedTuple

from fcgen.data.apply.answers import Answers, from_array
from fcgen.data.apply.arrays import ArrayInputs
from fcgen.data.apply.features import Category, Surprises
from fcgen.data.apply.stored import Inputs
from fcgen.data.apply.table_inputs import TableInputs
from fcgen.data.read.archives import Archive, is_npz
from fcgen.data.read.sources import read_pieces, read_table
from fcgen.data.read.table import Table
from fcgen.data.read.totals import refuse_labelled_total
from fcgen.data.request import NewData, Source, source_name
from fcgen.data.values import Array
from fcgen.errors import Refusal

_MOST_ROWS = 2**16
_MOST_INPUTS = 2**24


class Piece(NamedTuple):
    x: tuple[Array, ...]  # for each input of the network
    table: Table | None  # the same rows, unless they come from arrays


class Labelled(NamedTuple):
    x: tuple[Array, ...]
    answers: Answers


def check_form(inputs: Inputs, source: Source) -> None:
    if isinstance(inputs, ArrayInputs) != is_npz(source):
        form = "a table" if is_npz(source) else "an NPZ file"
        name = source_name(source)
        raise Refusal(f"the run was trained on {form}, and {name} is not one")


def pieces(inputs: Inputs, data: NewData, surprises: Surprises) -> Iterator[Piece]:
    source, encoding, sheet = data
    check_form(inputs, source)
    if isinstance(inputs, ArrayInputs):
        assert is_npz(source)
        archive = Archive(source)
        for x in archive.chunks(archive.first_of("x", "x_test", "x_train")):
            yield Piece((inputs.encode(x, source, surprises),), None)
        return
    width = sum(map(inputs.width_of, inputs.takes))
    step = max(1, min(_MOST_ROWS, _MOST_INPUTS // width))
    for table in read_pieces(source, inputs.reading(encoding, sheet)):
        surprises.notes += [note for note in table.notes if note not in surprises.notes]
        inputs = inputs.settled_by(table)
        if table.is_last:
            refuse_labelled_total(table, _known_words(inputs))
        for start in range(0, table.rows, step):
            part = table.piece(start, start + step)
            yield Piece(inputs.encode(inputs.read(part), surprises), part)


def labelled(inputs: Inputs, data: NewData, surprises: Surprises) -> Labelled:
    """Every row, those without a target too."""
    source, encoding, sheet = data
    check_form(inputs, source)
    if isinstance(inputs, ArrayInputs):
        assert is_npz(source)
        x, y = Archive(source).pair("x", "x_test", "x_train")
        return Labelled((inputs.encode(x, source, surprises),), from_array("y", y))
    table = read_table(source, inputs.reading(encoding, sheet))
    surprises.notes += table.notes
    refuse_labelled_total(table, _known_words(inputs))
    return Labelled(inputs.encode(inputs.read(table), surprises), inputs.answers(table))


def _known_words(inputs: TableInputs) -> set[str]:
    categories = (each for each in inputs.features if isinstance(each, Category))
    return {word for each in categories for word in (*each.values, *each.spellings)}
