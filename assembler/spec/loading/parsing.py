"""YAML and JSON as people write them: YAML 1.2 scalars, no silent duplicates, and bounded nesting and aliases."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from assembler.errors import InputError, Location, SpecError
from assembler.sources.schemas import validator_for
from assembler.spec.loading.nodes import Node, Source
from assembler.spec.loading.shape import respell
from assembler.spec.loading.slips import check_ending
from assembler.spec.problems import Problems, refusal
from assembler.values import limits

_WORDS = {
    spelling: value
    for word, value in {"": None, "~": None, "null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
# A leading zero marks a code rather than a quantity, so 010 stays text.
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,99}|[1-9][0-9]{0,2}(_[0-9]{3}){1,9})")
_DECIMAL = re.compile(r"-?((0|[1-9][0-9]{0,99})?\.[0-9]+([eE][-+]?[0-9]{1,2})?|[0-9][eE][-+][0-9]{1,2})")
_QUOTE = "Check the indentation, and quote text that holds `: ` or starts with punctuation such as {, [, * or @."


def clean(text: str) -> str:
    """The text with no byte-order mark, and with Unix line ends."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_data(text: str, name: str, schema: Mapping[str, Any] | None = None) -> Any:
    """The data in a JSON or YAML file. Where a JSON `schema` wants text, an unquoted `1.10` keeps its spelling."""
    text = clean(text)
    if re.match(r"\s*[{\[]", text):
        try:
            return json.loads(text, object_pairs_hook=_unique)
        except KeyError as error:
            raise InputError(f"{name}: The key {error} appears twice in one object. Keep one of them.") from None
        except RecursionError:
            raise InputError(f"{name}: The JSON is nested too deeply. Flatten it.") from None
        except ValueError as error:
            if name.lower().endswith(".json"):
                raise InputError(f"{name} is not valid JSON: {error}. Correct it there.") from None
    problems = Problems()
    try:
        root = parse(Source(name, text=text), problems)
    except SpecError as error:
        raise InputError(str(error)) from None
    for node, _ in root.walk():
        if isinstance(node.value, str):
            check_ending(node, problems)
    if problems.failed:
        raise InputError("\n".join(str(problem) for problem in problems if problem.severity == "error"))
    if schema:
        respell(root, validator_for(schema))
    return root.data()


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return mapping


def parse(source: Source, problems: Problems) -> Node:
    """The one document in a YAML file. Raises SpecError when there is no tree to give."""
    import yaml

    # The events are read one by one, because PyYAML's own composer overflows the C stack on deep nesting.
    loader: Any = None
    try:
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(source.text)
        return _Composer(loader, source, problems).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        if error.context_mark and re.search("quoted|flow|simple key", error.context or ""):
            mark = error.context_mark  # what was left open, rather than where that was noticed
        at = source.at(mark.line, mark.column, 1) if mark else source.at(0)
        fix = "Indent with spaces, not tabs." if re.match(r" *\t", at.source) else _QUOTE
        if any("\N{NO-BREAK SPACE}" in line for line in source.lines[max(0, at.line - 2) : at.line]):
            fix = "This line or the one above holds a no-break space. If it stands for a plain one, replace it."
        if "escape" in (error.problem or ""):
            fix = "Use single quotes, in which a backslash is an ordinary character."
        if "nesting depth" in (error.problem or ""):  # the scanner reads ahead, and has a limit of its own
            raise _too_deep(at) from None
        detail = " ".join(filter(None, [error.problem, error.context]))
        raise refusal("yaml-syntax", at, f"This is not valid YAML: {detail}.", fix) from None
    except (yaml.YAMLError, UnicodeError):
        at = source.whole().locate(yaml.reader.Reader.NON_PRINTABLE.pattern)
        fix = "Remove it, or write it as an escape in double quotes."
        raise refusal("yaml-syntax", at, "YAML does not allow this character.", fix) from None


class _Composer:
    def __init__(self, loader: Any, source: Source, problems: Problems) -> None:
        self.next, self.source, self.problems = loader.get_event, source, problems
        self.anchors: dict[str, Node] = {}
        self.values = self.characters = 0  # added by aliases

    def document(self) -> Node:
        documents = []
        while event := self.next():
            if type(event).__name__ == "DocumentStartEvent" and (node := self.node(self.next(), 0)).bare != "":
                documents.append(node)
        if len(documents) > 1:
            message = "A second YAML document starts here."
            raise refusal("yaml-syntax", documents[1].location, message, "Remove the `---` above, or split the file.")
        return documents[0] if documents else Node(None, self.source, (0, 0, 0, 0))

    def node(self, event: Any, depth: int) -> Node:
        kind, start, end = type(event).__name__, event.start_mark, event.end_mark
        node = Node(None, self.source, (start.line, start.column, end.line, end.column))
        self.check_depth(node, depth)
        if kind == "AliasEvent":
            return self.alias(event.anchor, node, depth)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise refusal("yaml-syntax", node.location, f"The tag {event.tag} is not supported.", _QUOTE)
        if kind == "ScalarEvent":
            node.value = event.value
            if not event.style and not event.tag:
                node.bare, node.value = event.value, _scalar(event.value)
        else:
            parts = []
            while not type(inner := self.next()).__name__.endswith("EndEvent"):
                parts.append(self.node(inner, depth + 1))
            node.span = start.line, start.column, inner.end_mark.line, inner.end_mark.column
            node.value = parts if kind == "SequenceStartEvent" else self.mapping(parts)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def mapping(self, parts: list[Node]) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key, value in zip(parts[::2], parts[1::2], strict=True):
            name = key.value if key.bare is None else key.bare
            if not isinstance(name, str):
                fix = "Put quotes around a template that starts with `{{`."
                raise refusal("yaml-syntax", key.location, "YAML reads this as a key that is not text.", fix)
            value.key = key
            if key.bare == "<<":
                for base in value.value if isinstance(value.value, list) else [value]:
                    if not isinstance(base.value, dict):
                        raise refusal("yaml-syntax", key.location, "`<<` merges only mappings.", "Write `<<: *name`.")
                    merged = base.value | merged
            elif name in own:
                first = own[name].heading
                message = f"The key `{name}` is given twice, here and on line {first.line}."
                self.problems.add("duplicate-key", key.location, message, "Join the two, or remove one.", first)
            else:
                own[name] = value
        return merged | own

    def alias(self, name: str, here: Node, depth: int) -> Node:
        if name not in self.anchors:
            fix = f"Define `&{name}` above, or put quotes around text that starts with `*`."
            raise refusal("yaml-syntax", here.location, f"The alias `*{name}` refers to nothing complete.", fix)
        for node, level in self.anchors[name].walk(depth):
            self.check_depth(here, level)
            self.values += 1
            self.characters += sum(len(part.value) for part in (node, node.key) if part and type(part.value) is str)
        if self.values > limits.ALIASED_VALUES or self.characters > limits.ALIASED_CHARACTERS:
            message = f"Aliases add over {limits.ALIASED_VALUES:,} values or {limits.ALIASED_CHARACTERS:,} characters."
            raise refusal("too-large", here.location, message, "Use fewer aliases.")
        return replace(self.anchors[name].copy(), key=None)

    def check_depth(self, node: Node, depth: int) -> None:
        if depth > limits.NESTING:
            raise _too_deep(node.location)


def _too_deep(at: Location) -> SpecError:
    return refusal("too-large", at, f"This is nested more than {limits.NESTING} deep.", "Flatten it.")


def _scalar(text: str) -> Any:
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else _WORDS.get(text, text)
