"""Breaking a line of Python where `ruff format` would, leaving it nothing to do."""

import re
from collections.abc import Iterable

from fcgen.compiler.emit.lines import (
    DEDENT,
    INDENT,
    NEWLINE,
    Group,
    Parenthesised,
    Part,
    fits,
    lay_out,
)
from fcgen.compiler.emit.tokens import (
    ASSIGNMENTS,
    SEPARATORS,
    UNARY,
    Bracket,
    Tokens,
    chain_links,
    is_trailer,
    loosest_operators,
    parse,
    split_at,
    text_of,
)

KEYWORDS = ("return ", "raise ", "assert ", "if ", "elif ", "for ", "def ", "")
MESSAGE_WIDTH = 69  # What a `raise` under an `if` in a method leaves for the text.
PRAGMAS = ("type:", "noqa", "pyright:")


def wrap(statement: str, indent: int, comment: str = "") -> str:
    """A statement or a header, indented and broken over lines as ruff would leave it.

    The comment is dropped if it alone would make ruff break the line.
    """
    line = " " * indent + statement
    remark = f"  # {comment}" if comment else ""
    # A pragma takes no room in ruff's eyes, and must stay on the line it speaks of.
    pragma = comment.startswith(PRAGMAS)
    if fits(line):
        return line + remark if pragma or fits(line + remark) else line
    parts = _statement(statement)
    lines = lay_out(parts, " " * indent)
    if pragma or _is_uncertain(parts, lines):
        return f"{line}{remark if pragma else ''}  # fmt: skip"
    if fits(lines[-1] + remark) and not _moves_comment(parts, lines):
        lines[-1] += remark
    return "\n".join(lines)


def _is_uncertain(parts: list[Part], lines: list[str]) -> bool:
    """Whether this is one of the corners where ruff follows rules of its own."""
    values = [part.bare for part in parts if isinstance(part, Parenthesised)]
    if _adds_parentheses(lines) and any("**" in value for value in values):
        return True  # Ruff writes `a** 2` there.
    # A tuple, a subscript or an annotation on the left may break before the value.
    brackets = sum(isinstance(part, Group) for value in values for part in value)
    if isinstance(parts[0], str) and re.search(r"[\[|>]", parts[0]):
        unary = any(value[0] in UNARY for value in values)
        return unary or brackets > 2 or not fits(lines[0])
    return isinstance(parts[0], Group) and brackets > 2


def _moves_comment(parts: list[Part], lines: list[str]) -> bool:
    """Ruff moves a comment into the parentheses that it adds around a plain value."""
    value = parts[-1]
    plain = isinstance(value, Parenthesised) and value.last_resort
    return plain and _adds_parentheses(lines)


def _adds_parentheses(lines: list[str]) -> bool:
    return any(line.endswith(" (") for line in lines)


def _statement(statement: str) -> list[Part]:
    if statement.startswith("from "):
        module, _, names = statement.partition(" import ")
        one_a_line = _exploded([name] for name in names.split(", "))
        return [f"{module} import ", *_indented("(", one_a_line, ")")]
    keyword = next(word for word in KEYWORDS if statement.startswith(word))
    tokens = parse(statement.removeprefix(keyword))
    match keyword.strip():
        case "return":
            return [keyword, _value(tokens)]
        case "if" | "elif":
            return [keyword, _value(tokens[:-1]), ":"]
        case "for":
            at = tokens.index(" in ")
            source = _value(tokens[at + 1 : -1])
            return [keyword, _value(tokens[:at]), " in ", source, ":"]
        case "assert":
            match split_at(tokens, [", "])[0]:
                case [test, message]:
                    return [keyword, _value(test), ", ", _in_parentheses(message)]
            return [keyword, _value(tokens)]
        case "def":
            return _signature(tokens)
    (*targets, value), signs = split_at(tokens, ASSIGNMENTS)
    if not targets and ": " in tokens:
        name, annotation = split_at(tokens, [": "])[0]
        return [f"{text_of(name)}: ", _value(annotation)]
    if not targets:
        return [keyword, *_chain(tokens)]
    parts: list[Part] = []
    for target, sign in zip(targets, signs, strict=True):
        parts += [*_target(target), sign]
    return [*parts, _value(value)]


def _signature(tokens: Tokens) -> list[Part]:
    at, bracket = next((i, t) for i, t in enumerate(tokens) if isinstance(t, Bracket))
    name = f"def {text_of(tokens[:at])}"
    if not bracket.inside:
        returned = tokens[at + 2 : -1]
        return [f"{name}() -> ", _value(returned), ":"] if returned else [name, "():"]
    parameters = split_at(bracket.inside, [", "])[0]
    inside = _exploded(map(_expression, parameters))
    if len(parameters) > 1:
        inside = [Group(text_of(bracket.inside), inside)]
    return [name, *_indented("(", inside, ")"), *_chain(tokens[at + 1 :])]


def _target(tokens: Tokens) -> list[Part]:
    if ", " in tokens:
        return [_in_parentheses(tokens)]
    if ": " in tokens or isinstance(tokens[-1], Bracket):
        return [text_of(tokens)]  # The value breaks first.
    return _chain(tokens)


def _value(tokens: Tokens) -> Part:
    """An expression at the top of a statement, where ruff may add parentheses."""
    wrapped = _in_parentheses(tokens)
    if ", " in tokens:
        return wrapped
    operators = loosest_operators(tokens)
    if not operators and len(chain_links(tokens)) < 2:
        bare = _chain(tokens)
        if isinstance(next(t for t in tokens if t not in UNARY), Bracket):
            return Group(wrapped.text, bare)
        return Parenthesised(wrapped, bare, last_resort=True)
    # One operator with a bracket at either end, other than a subscript, needs none.
    subscript = str(tokens[-1])[0] == "[" and is_trailer(tokens, len(tokens) - 1)
    ends = [tokens[0]] if subscript else [tokens[0], tokens[-1]]
    if len(operators) == 1 and any(isinstance(t, Bracket) and t.inside for t in ends):
        return Parenthesised(wrapped, _chain(tokens), last_resort=False)
    return wrapped


def _in_parentheses(tokens: Tokens) -> Group:
    items = split_at(tokens, [", "])[0]
    inside = _exploded(map(_expression, items)) if items[1:] else _expression(tokens)
    return Group(text_of(tokens), _indented("(", inside, ")"))


def _expression(tokens: Tokens) -> list[Part]:
    """An expression within brackets, where a line may end before any operator."""
    if " for " in tokens:
        return [_comprehension(tokens)]
    pieces, separators = split_at(tokens, SEPARATORS)
    if separators:  # A keyword argument, a parameter, a dict entry or a slice.
        parts = _expression(pieces[0])
        for separator, piece in zip(separators, pieces[1:], strict=True):
            parts += [separator, *_expression(piece)]
        return parts
    if places := loosest_operators(tokens):
        parts = _expression(tokens[: places[0]])
        for start, end in zip(places, [*places[1:], len(tokens)], strict=True):
            operator = f"{str(tokens[start]).strip()} "
            parts += [NEWLINE, operator, *_expression(tokens[start + 1 : end])]
        return [Group(text_of(tokens), parts)]
    links = chain_links(tokens)
    if len(links) < 2:
        return _chain(tokens)
    parts = _chain(tokens[: links[0]])
    for start, end in zip(links, [*links[1:], len(tokens)], strict=True):
        parts += [NEWLINE, *_chain(tokens[start:end])]
    return [Group(text_of(tokens), parts)]


def _comprehension(tokens: Tokens) -> Group:
    element, *loops = split_at(tokens, [" for "])[0]
    parts = _expression(element)
    for loop in loops:
        at = loop.index(" in ")
        source, *conditions = split_at(loop[at + 1 :], [" if "])[0]
        parts += [NEWLINE, f"for {text_of(loop[:at])} in ", *_expression(source)]
        for condition in conditions:
            parts += [NEWLINE, "if ", *_expression(condition)]
    return Group(text_of(tokens), parts)


def _chain(tokens: Tokens) -> list[Part]:
    """Text that can break only inside its brackets."""
    parts: list[Part] = []
    for i, token in enumerate(tokens):
        if isinstance(token, Bracket) and token.inside:
            callee = text_of(tokens[-4:-1]) if i == len(tokens) - 1 else ""
            parts.append(_bracket(token, callee, is_trailer(tokens, i)))
        else:
            parts.append(str(token))
    return parts


def _bracket(bracket: Bracket, callee: str, trailer: bool) -> Group:
    tokens = bracket.inside
    items = [tokens] if " for " in tokens else split_at(tokens, [", "])[0]
    if len(items) > 1:
        inside = _exploded(map(_expression, items))
        # Arguments may share one indented line. Items and layers get one each.
        if trailer and callee != "nn.Sequential":
            inside = [Group(text_of(tokens), inside)]
    elif tokens[-1] == ",":
        inside = [*_expression(tokens[:-1]), ","]
    elif callee.endswith("Error") and len(tokens) == 1:
        inside = [Group(text_of(tokens), _message(text_of(tokens)))]
    else:
        inside = _expression(tokens)
        match inside:
            case [Group(_, parts)] if callee.endswith(".extend") and "," in parts:
                inside = parts
    return Group(bracket.text, _indented(bracket.opening, inside, bracket.closing))


def _message(literal: str) -> list[Part]:
    """A long message as adjacent literals, which ruff neither makes nor undoes."""
    match = re.fullmatch(r'(f?)"([^"\\]*)"', literal)
    if not match:
        return [literal]
    prefix, text = match.groups()
    pieces = [""]
    for word in re.findall(r"(?:\{\{|\{(?:[^{}]|\{[^{}]*\})*\}|[^ ])+ *| +", text):
        if pieces[-1] and len(pieces[-1] + word) > MESSAGE_WIDTH:
            pieces.append("")
        pieces[-1] += word
    literals = (f'{prefix * bool(re.search("[{}]", p))}"{p}"' for p in pieces)
    lines: Iterable[list[Part]] = ([NEWLINE, literal] for literal in literals)
    return [part for line in lines for part in line][1:]


def _indented(opening: str, inside: list[Part], closing: str) -> list[Part]:
    return [opening, INDENT, *inside, DEDENT, closing]


def _exploded(items: Iterable[list[Part]]) -> list[Part]:
    return [part for item in items for part in (*item, ",", NEWLINE)][:-1]
