"""What a shape rule sees and says: one use of a layer or of a tensor function."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from fcgen.compiler.catalog.options import INFERRED
from fcgen.compiler.catalog.tensors import Shape, TensorType
from fcgen.compiler.diagnostics import ErrorCode, Problem, Suspicion, SuspicionCode
from fcgen.compiler.symbolic import Condition, Expr, Size, equal, is_free, show

Text: TypeAlias = str | Callable[[], str]  # a callable is only run on failure


class Weight(NamedTuple):
    """A parameter or a buffer of a layer."""

    name: str  # as in the layer's own state_dict: `bias`, `out_proj.weight`
    shape: Shape
    present: Condition = True
    buffer: bool = False


class Requirement(NamedTuple):
    """A condition on symbols that could be neither proved nor refuted."""

    condition: Expr
    silent: str  # if PyTorch would run on when it is false, what the constructor says


class Site:
    """A rule runs on numbers for an instance, and on symbols for a class definition.

    So it never branches on a size or an option that may be symbolic: it uses `choose`
    and `require`. Ranks, dtypes and `fixed` options are always plain values.
    """

    def __init__(
        self,
        kind: str,
        inputs: tuple[TensorType, ...],
        options: dict[str, Any],
        labels: tuple[str, ...] = (),
    ) -> None:
        self.kind = kind  # as the spec wrote it, for messages
        self.inputs = inputs
        self.labels = labels  # the layer or input that each of `inputs` came from
        self.follows_layer = False  # its first input is a layer's result
        # Every option, defaults included. A list is a tuple, whose items may be
        # symbolic; a `result` option is a TensorType or None; one that is left to be
        # inferred is INFERRED.
        self.options = options
        self.torch_class = ""  # a rule may set it, to choose the class by rank
        self.final_state: dict[str, TensorType] = {}  # of a recurrent layer, by part
        self.weights: list[Weight] = []
        self.weights_complete = True  # false where symbols decide how many there are
        self.multiply_adds: Callable[[], Size] | None = None  # for the whole batch
        self.requirements: list[Requirement] = []
        # Required only if the defaults meet them.
        self.assumptions: list[Requirement] = []
        self.problems: list[Problem] = []
        self.suspicions: list[Suspicion] = []

    def __getitem__(self, option: str) -> Any:
        return self.options[option]

    @property
    def x(self) -> TensorType:
        return self.inputs[0]

    def require(
        self,
        condition: Condition,
        code: ErrorCode,
        message: Text,
        help: Text,
        *,
        silent: str = "",
        fatal: bool = True,
    ) -> None:
        """Fail if the condition is false, and remember it if that is not known.

        `silent` is for a condition that PyTorch would not check itself: it becomes the
        text of a ValueError in the generated constructor. With `fatal=False` the rule
        goes on, so that later layers are still checked.
        """
        self.remember(condition, silent)
        if not isinstance(condition, Expr) and not condition:
            problem = Problem(code, _text(message), _text(help))
            if fatal:
                raise problem
            self.problems.append(problem)

    def remember(self, condition: Condition, silent: str) -> None:
        """Keep a condition as a requirement, if symbols leave it undecided."""
        if isinstance(condition, Expr):
            self.requirements.append(Requirement(condition, silent))

    def suspect(self, code: SuspicionCode, message: str, help: str) -> None:
        """Raise the lint `code`: this would run, probably wrongly."""
        self.suspicions.append(Suspicion(code, message, help))

    def infer(self, option: str, size: Any, at: int = 0) -> Any:
        """Fill an option from input number `at`, or check it if it was stated."""
        stated = self.options[option]
        if stated is INFERRED:
            if is_free(size):
                raise Problem(
                    "free-size",
                    f"{self.kind} would get {option}={show(size)}, which may differ "
                    "from call to call",
                    "give the input a fixed size or a param there, or reduce that "
                    "dimension first, for example with an adaptive pool",
                )
            self.options[option] = size
            return size
        self.require(
            equal(stated, size),
            "size-mismatch",
            lambda: (
                f"{self.kind} has {option}={show(stated)}, but its input "
                f"{self.inputs[at]} has {show(size)}"
            ),
            f"drop {option}: it is inferred from the input",
            fatal=False,
        )
        return stated

    def weight(
        self, name: str, shape: Shape, present: Condition = True, buffer: bool = False
    ) -> None:
        """Declare a state_dict entry, in PyTorch's order."""
        if present is not False:
            self.weights.append(Weight(name, shape, present, buffer))

    def add_cost(self, multiply_adds: Callable[[], Size]) -> None:
        """Count one more product of a formula."""
        before = self.multiply_adds
        self.multiply_adds = lambda: multiply_adds() + (before() if before else 0)


def _text(text: Text) -> str:
    return text if isinstance(text, str) else text()
