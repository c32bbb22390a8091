"""YAML or JSON text to located data, built from the parser's events.

PyYAML's own composer recurses without a bound and shares what an alias names, so the
limits could not be kept with it.
"""

import json
import re
from typing import Any

import yaml

from fcgen.compiler import limits
from fcgen.compiler.diagnostics import Problem, Span, start_of
from fcgen.compiler.read.located import MISTAKEN, Located, Mistakes, spanning, too_deep
from fcgen.compiler.read.mappings import build_mapping, rejoin_parentheses
from fcgen.compiler.read.scalars import scalar_value
from fcgen.text import short

_Parser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_YAML_TAG = "tag:yaml.org,2002:"
_STRING_TAG = _YAML_TAG + "str"
_TAGGED_TYPES = {
    "null": type(None),
    "bool": bool,
    "int": int,
    "float": float,
    "str": str,
    "seq": list,
    "map": dict,
}
# Long text counts as many values, or aliases could multiply it without a bound.
_CHARACTERS_PER_VALUE = 64
_MOST_DIRECTIVES = 64
_TO_SHORTEN = "use repeat and blocks for layers, and a checkpoint for weights"


def parse_value(text: str) -> Any:
    """One value as a spec would hold it, lists as tuples. Raises Problem."""
    mistakes = Mistakes()
    value = parse_document(text.encode(errors="surrogatepass"), "", mistakes).plain()
    if problems := list(mistakes):
        raise problems[0]
    return value


def parse_document(data: bytes, path: str, mistakes: Mistakes) -> Located:
    """The file's one document. Raises Problem where reading cannot go on."""
    if len(data) > limits.FILE_BYTES:
        message = f"the file is larger than {limits.FILE_BYTES >> 20} MiB"
        raise Problem("limit", message, _TO_SHORTEN, start_of(path))
    # The parser takes quadratic time over these before its first event.
    if data.replace(b"\0", b"").count(b"%TAG") > _MOST_DIRECTIVES:
        message = f"the file has more than {_MOST_DIRECTIVES} %TAG directives"
        help = "remove them: a spec needs no tags"
        raise Problem("limit", message, help, start_of(path))
    try:
        return _Builder(_join_surrogates(data), path, mistakes).document()
    except (yaml.MarkedYAMLError, yaml.reader.ReaderError) as error:
        from fcgen.compiler.read import syntax  # Only specs with mistakes pay for it.

        raise syntax.explain(error, data, path) from None
    except UnicodeDecodeError:  # The parser lets this out for a tag such as !%c0%80.
        message = "a tag holds a % escape that is not UTF-8"
        raise Problem("yaml-syntax", message, "remove the tag") from None


def _join_surrogates(data: bytes) -> bytes:
    """JSON writes an emoji as two escapes, which YAML refuses: make them one.

    Spaces after the string make up its length, so that later columns stay right.
    """
    if b"\\ud" not in data and b"\\uD" not in data:
        return data
    try:
        json.loads(data)
    except (ValueError, RecursionError):
        return data

    pairs = re.compile(rb"(?i)(\\ud[89ab]..\\ud[c-f]..)|\\.")

    def escape(match: re.Match[bytes]) -> bytes:
        if not match[1]:
            return match[0]
        return b"\\U%08x" % ord(json.loads(b'"%s"' % match[0]))

    def string(match: re.Match[bytes]) -> bytes:
        return pairs.sub(escape, match[0]).ljust(len(match[0]))

    return re.sub(rb'"(?:[^"\\]|\\.)*+"', string, data)


class _Builder:
    def __init__(self, data: bytes, path: str, mistakes: Mistakes) -> None:
        self.next_event = _Parser(data).get_event
        self.path = path
        self.mistakes = mistakes
        self.size = 0  # in values, with aliases counted as copies
        self.deepest = 0  # the most nesting so far, or so far inside an anchored value
        # Each anchored value, with the size and the depth that a copy of it adds.
        self.anchors: dict[str, tuple[Located, int, int]] = {}

    def span(self, event: Any) -> Span:
        start, end = event.start_mark, event.end_mark
        return Span(
            self.path, start.line + 1, start.column + 1, end.line + 1, end.column + 1
        )

    def document(self) -> Located:
        root = Located(None, start_of(self.path))
        while not isinstance(event := self.next_event(), yaml.StreamEndEvent):
            if not isinstance(event, yaml.DocumentStartEvent):
                continue
            located = self.value(self.next_event(), 0)
            if located.value is None:  # A stray `---` holds nothing.
                continue
            if root.value is not None:
                raise Problem(
                    "yaml-syntax",
                    "a second document starts here, and a file holds one spec",
                    "remove this ---, or move what follows it to a file of its own",
                    self.span(event),
                )
            root = located
        return root

    def value(self, event: Any, depth: int) -> Located:
        if type(event) is yaml.AliasEvent:
            return self.alias(event, depth)
        read = self.scalar if type(event) is yaml.ScalarEvent else self.collection
        if event.anchor is None:
            located = read(event, depth)
        else:
            self.anchors.pop(event.anchor, None)
            size, deepest = self.size, self.deepest
            self.deepest = depth
            located = read(event, depth)
            self.anchors[event.anchor] = located, self.size - size, self.deepest - depth
            self.deepest = max(deepest, self.deepest)
        if event.tag is not None:
            self.check_tag(event.tag, located)
        return located

    def scalar(self, event: Any, depth: int) -> Located:
        text, span = event.value, self.span(event)
        self.count(1 + len(text) // _CHARACTERS_PER_VALUE, depth, span)
        located = Located(text, span, None if event.style else text)
        if not event.style and event.tag != _STRING_TAG:
            self.read_scalar(located)
        return located

    def read_scalar(self, located: Located) -> None:
        try:
            located.value = scalar_value(located.value)
        except Problem as problem:
            self.mistakes.add_problem(problem, located.span)
            located.value = MISTAKEN

    def collection(self, start: Any, depth: int) -> Located:
        span = self.span(start)
        self.count(1, depth + 1, span)
        is_mapping = type(start) is yaml.MappingStartEvent
        ending = yaml.MappingEndEvent if is_mapping else yaml.SequenceEndEvent
        children = []
        while type(event := self.next_event()) is not ending:
            children.append(self.value(event, depth + 1))
        # A block's end is wherever the next thing starts, past comments and blanks.
        last = self.span(event) if start.flow_style else children[-1].span
        span = spanning(span, last)
        if start.flow_style:
            children = rejoin_parentheses(children, is_mapping, self.mistakes)
        if is_mapping:
            return Located(build_mapping(children, self.mistakes), span)
        return Located(children, span)

    def alias(self, event: Any, depth: int) -> Located:
        span, name = self.span(event), short(event.anchor)
        if event.anchor not in self.anchors:
            raise Problem(
                "yaml-syntax",
                f"*{name} refers to no complete value above it",
                f"mark an earlier value with &{name}; an alias cannot stand inside the "
                "value that it copies, and text that starts with * needs quotes",
                span,
            )
        original, size, height = self.anchors[event.anchor]
        self.count(size, depth + height, span)
        located = Located(original.value, span, original.text)
        located.is_alias = True
        return located

    def count(self, values: int, depth: int, span: Span) -> None:
        self.size += values
        if self.size > limits.NODES:
            most = f"{limits.NODES:,} values, aliases copied out"
            raise Problem("limit", f"the spec has more than {most}", _TO_SHORTEN, span)
        if depth > self.deepest:
            self.deepest = depth
            if depth > limits.NESTING:
                raise too_deep(span)

    def check_tag(self, tag: str, located: Located) -> None:
        """Allow the tags that only restate a type, such as `!!float 1e-3`."""
        wanted = _TAGGED_TYPES.get(tag.removeprefix(_YAML_TAG))
        is_quoted = type(located.value) is str and located.text is None
        if is_quoted and wanted not in (None, str):
            self.read_scalar(located)
        if wanted is float and type(located.value) is int:
            located.value = float(located.value)
        if type(located.value) is wanted or located.value is MISTAKEN:
            return
        shown = short(tag.replace(_YAML_TAG, "!!"))
        help = "remove the tag; text that starts with ! needs quotes"
        if "python/tuple" in tag:
            help = "remove the tag and write a list; yaml.safe_dump writes no tags"
        elif "python/" in tag:
            help = (
                "a spec holds plain data; for a class of your own, use a module layer"
            )
        message = f"the tag {shown} cannot be used here"
        self.mistakes.add(located.span, "yaml-syntax", message, help)
        located.value = MISTAKEN
