"""A table as a dataset: its target, and the columns that a network gets."""

from contextlib import ExitStack

from fcgen.data import answers
from fcgen.data.arrays import Array
from fcgen.data.cells import shown
from fcgen.data.datasets import DataRequest, Dataset, Fitted, Inputs, Wanted
from fcgen.data.decisions import CONSTANT, COUNTER, Decision, decide
from fcgen.data.features import Surprises, TableInputs
from fcgen.data.reading import Columns, Indices
from fcgen.data.table import open_table
from fcgen.errors import Refusal, UsageError
from fcgen.text import counted

_TARGET_NAMES = ("target", "label", "class")


class TableDataset(Dataset):
    def __init__(self, request: DataRequest, seed: int, files: ExitStack) -> None:
        named = [*request.drop, *request.keep, *request.categories]
        named += [request.target] if request.target else []
        table = files.enter_context(open_table(request.path, named))
        self._columns = Columns(table)
        dropped, kept, categories = (
            {table.require(name) for name in names}
            for names in (request.drop, request.keep, request.categories)
        )
        target = (
            table.require(request.target) if request.target else self._guess(dropped)
        )
        if clash := dropped & (kept | categories | {target}):
            name = shown(table.names[min(clash)])
            raise UsageError(f"the column {name} is both dropped and used")
        self._target = table.names[target]
        found = answers.from_column(self._columns, target, target in categories)
        test = None
        if request.test:
            other = files.enter_context(
                open_table(request.test, table.names, table.has_header)
            )
            self._test_columns = Columns(other)
            if not table.has_header and len(other.names) != len(table.names):
                raise Refusal(
                    f"{other.path} has {counted(len(other.names), 'column')}, but "
                    f"{table.path} has {len(table.names)} and no header",
                    "give both the same columns in the same order",
                )
            column = other.require(self._target) if table.has_header else target
            test = answers.from_column(self._test_columns, column, bool(found.words))
        super().__init__(request, found, test, seed)
        self.notes[:0] = table.notes
        if not table.has_header:
            self.notes.append(
                "The file has no header: its columns are numbered from 0."
            )
        if not request.target:
            self.notes.append(f"No --target was given; using {shown(self._target)}.")
        self._kept = {table.names[column] for column in kept}

        def decided() -> dict[int, Decision]:
            return {
                column: Decision(name, None, "", "--drop")
                if column in dropped
                else decide(self._columns, column, self.train, column in categories)
                for column, name in enumerate(table.names)
                if column != target
            }

        self._decisions = decided()
        # Copies may differ in an ID, so only the columns that are used count.
        used = [i for i, each in self._decisions.items() if self._uses(each, ())]
        if used and self._compare_rows(used, seed):
            self._decisions = decided()

    def _compare_rows(self, used: list[int], seed: int) -> bool:
        table, test_keys = self._columns.table, None
        if self.request.test:
            other = self._test_columns.table
            found = [other.find(table.names[i]) for i in used]
            if None not in found:  # Else encoding names what is absent.
                present = [column for column in found if column is not None]
                test_keys = other.store.row_keys(present, other.rows)
        return self._keep_copies_together(
            table.store.row_keys(used, table.rows),
            test_keys,
            lambda: (self._columns.words(i, range(table.rows)).codes for i in used),
            seed,
        )

    def _uses(self, decision: Decision, reasons: tuple[str, ...]) -> bool:
        wanted = decision.left_out in ("", *reasons) or decision.name in self._kept
        return bool(decision.feature and wanted)

    def _guess(self, dropped: set[int]) -> int:
        """A column whose name says that it is the target, or else the last."""
        table = self._columns.table
        for column in map(table.find, _TARGET_NAMES):
            if column is not None and column not in dropped:
                return column
        columns = range(len(table.names))
        named = [i for i in columns if i not in table.unnamed] or columns
        filled = (
            i for i in reversed(named) if table.has_values(i) and i not in dropped
        )
        return next(filled, columns[-1])

    def fit(self, wanted: Wanted) -> Fitted:
        table = self._columns.table
        if wanted.dtype != "float32":
            raise Refusal(
                f"{wanted.spec} takes {wanted.dtype}, but a table gives float32",
                "give tokens as the array x of an NPZ file",
            )
        usual = self._using(())
        # A fixed size may count constant columns, such as an image's corners; and a
        # column of 0, 1, 2, ... is no row number if the model has nothing else.
        others = [self._using((COUNTER,))]
        if None not in wanted.shape:
            others.append(self._using((CONSTANT,)))
        for fitted in (usual, *others):
            if fitted.inputs.shape[0] and (shape := wanted.shape_for(fitted.shape)):
                return fitted._replace(shape=shape)
        unused = [
            f"{shown(n)} ({why})" for n, use, why in usual.lines if use == "left out"
        ]
        reasons = f"; left out: {', '.join(unused[:6])}" if unused else ""
        if not usual.shape[0]:
            raise Refusal(
                f"{table.path} has no column to learn from{reasons}",
                "add one, or use one that was left out with --keep COLUMN",
            )
        columns = counted(len(usual.lines) - len(unused), "column")
        raise Refusal(
            f"{wanted.spec} takes an input of {wanted.show()}, but {table.path} gives "
            f"{usual.shape[0]:,} values a row, from {columns}{reasons}",
            f"write input: [{usual.shape[0]}], or make the size a param, which the "
            "data then sets; a category gives one value for each of its words",
        )

    def _using(self, reasons: tuple[str, ...]) -> Fitted:
        """The inputs, with the columns that were left out for these reasons."""
        table = self._columns.table
        features, lines = [], []
        for decision in self._decisions.values():
            used = self._uses(decision, reasons)
            if decision.feature and used:
                features.append(decision.feature)
            lines.append(decision.describe(used))
        inputs = TableInputs(features, table.has_header, len(table.names), self._target)
        return Fitted(inputs, inputs.shape, lines)

    def encode(
        self, inputs: Inputs, rows: Indices, test: bool, surprises: Surprises
    ) -> Array:
        assert isinstance(inputs, TableInputs)
        columns = self._test_columns if test else self._columns
        return inputs.encode(columns, range(columns.table.rows), surprises, rows)
