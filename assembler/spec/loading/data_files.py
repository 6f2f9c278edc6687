"""Reads plain data, such as inputs or tool definitions, from JSON or YAML as people save it."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from assembler.errors import InputError, SpecError
from assembler.sources.validation import validator_for
from assembler.spec.loading.nodes import SourceFile
from assembler.spec.loading.shape import coerce_and_validate
from assembler.spec.loading.slips import check_ending
from assembler.spec.loading.yaml_tree import parse_yaml
from assembler.spec.problems import Problems


def clean(text: str) -> str:
    """The text with no byte-order mark, and with Unix line ends."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_data(text: str, name: str, schema: Mapping[str, Any] | None = None) -> Any:
    """The data in a JSON or YAML file. Where a JSON `schema` wants text, an unquoted `1.10` keeps its spelling."""
    text = clean(text)
    if re.match(r"\s*[{\[]", text):
        try:
            return json.loads(text, object_pairs_hook=_refuse_duplicate_keys)
        except KeyError as error:
            raise InputError(f"{name}: The key {error} appears twice in one object. Keep one of them.") from None
        except RecursionError:
            raise InputError(f"{name}: The JSON is nested too deeply. Flatten it.") from None
        except ValueError as error:
            # Under any other name, it may be YAML in brackets.
            if name.lower().endswith(".json"):
                raise InputError(f"{name} is not valid JSON: {error}. Correct it there.") from None
    return _read_yaml(SourceFile(name, text=text), schema)


def _read_yaml(source: SourceFile, schema: Mapping[str, Any] | None) -> Any:
    problems = Problems()
    try:
        root = parse_yaml(source, problems)
    except SpecError as error:
        raise InputError(str(error)) from None
    for node, _ in root.walk():
        if isinstance(node.value, str):
            check_ending(node, problems)
    errors = [str(problem) for problem in problems if problem.severity == "error"]
    if errors:
        raise InputError("\n".join(errors))
    if schema:
        coerce_and_validate(root, validator_for(schema))
    return root.data()


def _refuse_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        counts = Counter(key for key, _ in pairs)
        repeated, _ = counts.most_common(1)[0]
        raise KeyError(repeated)
    return mapping
