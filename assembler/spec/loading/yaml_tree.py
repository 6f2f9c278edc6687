"""Parses YAML into nodes, with YAML 1.2 scalars, no silent duplicates, and bounded nesting and aliases."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from assembler.errors import Location, SpecError
from assembler.spec.loading.nodes import Node, SourceFile, Span
from assembler.spec.problems import Problems, refusal
from assembler.values import limits

if TYPE_CHECKING:
    from yaml import MarkedYAMLError

_KEYWORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# A leading zero marks a code rather than a quantity, so 010 stays text.
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,99}|[1-9][0-9]{0,2}(_[0-9]{3}){1,9})")
_DECIMAL = re.compile(r"-?((0|[1-9][0-9]{0,99})?\.[0-9]+([eE][-+]?[0-9]{1,2})?|[0-9][eE][-+][0-9]{1,2})")
_USUAL_FIX = "Check the indentation, and quote text that holds `: ` or starts with punctuation such as {, [, * or @."


def parse_yaml(source: SourceFile, problems: Problems) -> Node:
    """The one document in a YAML file. Raises SpecError when there is no tree to give."""
    import yaml

    loader_class = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        return _TreeBuilder(loader_class(source.text), source, problems).read_document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, source) from None
    except (yaml.YAMLError, UnicodeError):
        location = source.whole().locate(yaml.reader.Reader.NON_PRINTABLE.pattern)
        fix = "Remove it, or write it as an escape in double quotes."
        raise refusal("yaml-syntax", location, message="YAML does not allow this character.", fix=fix) from None


def _syntax_error(error: MarkedYAMLError, source: SourceFile) -> SpecError:
    mark = error.problem_mark
    if error.context_mark and re.search("quoted|flow|simple key", error.context or ""):
        mark = error.context_mark  # Point at what was left open, rather than at where that was noticed.
    location = source.at(0)
    if mark:
        location = source.at(mark.line, mark.column, width=1)

    problem = error.problem or ""
    if "nesting depth" in problem:  # The scanner reads ahead, and has a limit of its own.
        return _too_deep(location)
    last_two_lines = source.lines[max(0, location.line - 2) : location.line]
    if "escape" in problem:
        fix = "Use single quotes, in which a backslash is an ordinary character."
    elif any("\N{NO-BREAK SPACE}" in line for line in last_two_lines):
        fix = "This line or the one above holds a no-break space. If it stands for a plain one, replace it."
    elif location.source.startswith("```"):
        fix = "Remove the lines of backticks, which are Markdown."
    elif re.match(r" *\t", location.source):
        fix = "Indent with spaces, not tabs."
    else:
        fix = _USUAL_FIX
    detail = " ".join(part for part in (problem, error.context) if part)
    return refusal("yaml-syntax", location, message=f"This is not valid YAML: {detail}.", fix=fix)


class _TreeBuilder:
    """Reads PyYAML's events one by one, because its own composer overflows the C stack on deep nesting."""

    def __init__(self, loader: Any, source: SourceFile, problems: Problems) -> None:
        self._loader = loader
        self._source = source
        self._problems = problems
        self._anchors: dict[str, Node] = {}
        self._aliased_values = 0
        self._aliased_characters = 0

    def read_document(self) -> Node:
        documents = []
        for event in iter(self._loader.get_event, None):
            if _kind(event) == "DocumentStartEvent":
                document = self._read_node(self._loader.get_event(), depth=0)
                if not document.is_blank:
                    documents.append(document)
        if not documents:
            return Node(None, self._source, span=Span(start_line=0, start_column=0, end_line=0, end_column=0))
        if len(documents) > 1:
            fix = "Remove the `---` above, or split the file."
            raise refusal("yaml-syntax", documents[1].location, message="A second YAML document starts here.", fix=fix)
        return documents[0]

    def _read_node(self, event: Any, depth: int) -> Node:
        kind = _kind(event)
        node = Node(None, self._source, span=_span(event, event))
        if depth > limits.NESTING:
            raise _too_deep(node.location)
        if kind == "AliasEvent":
            return self._expand_alias(event.anchor, node, depth)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            message = f"The tag {event.tag} is not supported."
            raise refusal("yaml-syntax", node.location, message=message, fix=_USUAL_FIX)

        if kind != "ScalarEvent":
            node = self._read_collection(event, depth)
        elif event.style or event.tag:
            node.value = event.value
        else:
            node.bare = event.value
            node.value = unquoted_value(event.value)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _read_collection(self, opening: Any, depth: int) -> Node:
        children = []
        event = self._loader.get_event()
        while not _kind(event).endswith("EndEvent"):
            children.append(self._read_node(event, depth + 1))
            event = self._loader.get_event()
        span = _span(opening, event)
        if _kind(opening) == "SequenceStartEvent":
            return Node(children, self._source, span=span)
        return Node(self._pair_up(keys=children[::2], values=children[1::2]), self._source, span=span)

    def _pair_up(self, *, keys: list[Node], values: list[Node]) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key, value in zip(keys, values, strict=True):
            if isinstance(key.value, dict | list):
                message = "YAML reads this as a key that is not text."
                fix = "Put quotes around a template that starts with `{{`."
                raise refusal("yaml-syntax", key.location, message=message, fix=fix)
            name = key.spelling
            value.key = key
            if key.bare == "<<":
                merged = _merged_mappings(value) | merged
            elif name in own:
                first = own[name].heading
                message = f"The key `{name}` is given twice, here and on line {first.line}."
                fix = "Join the two, or remove one."
                self._problems.add("duplicate-key", key.location, message=message, fix=fix, related=first)
            else:
                own[name] = value
        return merged | own

    def _expand_alias(self, name: str, alias: Node, depth: int) -> Node:
        if name not in self._anchors:
            message = f"The alias `*{name}` refers to nothing complete."
            fix = f"Define `&{name}` above, or put quotes around text that starts with `*`."
            raise refusal("yaml-syntax", alias.location, message=message, fix=fix)
        anchored = self._anchors[name]
        for node, node_depth in anchored.walk(depth):
            if node_depth > limits.NESTING:
                raise _too_deep(alias.location)
            self._aliased_values += 1
            for part in (node, node.key):
                if part and isinstance(part.value, str):
                    self._aliased_characters += len(part.value)
        if self._aliased_values > limits.ALIASED_VALUES or self._aliased_characters > limits.ALIASED_CHARACTERS:
            message = f"Aliases add over {limits.ALIASED_VALUES:,} values or {limits.ALIASED_CHARACTERS:,} characters."
            raise refusal("too-large", alias.location, message=message, fix="Use fewer aliases.")
        return replace(anchored.copy(), key=None)


def _merged_mappings(value: Node) -> dict[str, Node]:
    """The keys that `<<` brings in. Where two mappings have the same key, the first wins."""
    merged: dict[str, Node] = {}
    for mapping in value.as_list():
        if not isinstance(mapping.value, dict):
            raise refusal("yaml-syntax", value.heading, message="`<<` merges only mappings.", fix="Write `<<: *name`.")
        merged = mapping.value | merged
    return merged


def _kind(event: Any) -> str:
    # Events are told apart by name, so that PyYAML is only imported when there is YAML to read.
    return type(event).__name__


def _span(first_event: Any, last_event: Any) -> Span:
    start = first_event.start_mark
    end = last_event.end_mark
    return Span(start_line=start.line, start_column=start.column, end_line=end.line, end_column=end.column)


def _too_deep(location: Location) -> SpecError:
    return refusal("too-large", location, message=f"This is nested more than {limits.NESTING} deep.", fix="Flatten it.")


def unquoted_value(text: str) -> Any:
    """What a scalar stands for when it has no quotes."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return float(text)
    return _KEYWORDS.get(text, text)
