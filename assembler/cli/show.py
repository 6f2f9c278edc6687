"""The command that prints a spec whole."""

from __future__ import annotations

import argparse
import re
import sys
from typing import TYPE_CHECKING, Any

from assembler.cli.arguments import add_command, add_overrides
from assembler.cli.named_call import changes_of
from assembler.cli.terminal import plain, print_json

if TYPE_CHECKING:
    from yaml import SafeDumper, ScalarNode

_NUMBER_LIKE = re.compile(r"[-.0-9][-+._0-9eE]*")  # We read some as numbers that PyYAML would leave unquoted.
_OTHER_LINE_BREAK = re.compile("[\u2028\u2029]")


def register(commands: Any) -> None:
    """Add `show`."""
    summary = "print a spec with `extends` resolved and its defaults filled in"
    parser = add_command(commands, "show", summary=summary, example="qa.yaml")
    parser.add_argument("spec", metavar="SPEC", help="a spec file")
    add_overrides(parser, with_help="change a key of the spec, such as window=8k")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    from assembler.spec import check_spec
    from assembler.spec.resolved import resolved, without_unset

    data = resolved(check_spec(args.spec, changes_of(args.overrides)))
    if args.json:
        print_json(without_unset(data))
    else:
        print(_as_yaml(data), end="")
    return 0


def _as_yaml(data: dict[str, Any]) -> str:
    import uuid

    import yaml

    from assembler.spec.resolved import Unset

    class Dumper(yaml.SafeDumper):
        """Keeps our way of writing text out of PyYAML's shared class."""

        def ignore_aliases(self, data: Any) -> bool:
            return True

    # PyYAML cannot write comments, so a line that is to become one gets a mark that no spec holds.
    mark = f"unset-{uuid.uuid4().hex} "
    Dumper.add_representer(Unset, lambda dumper, unset: dumper.represent_str(mark + unset.meaning))
    Dumper.add_representer(str, _represent_text)
    text = yaml.dump(data, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)
    text = re.sub(rf"(?m)^( *)(\w+: ){mark}", r"\1# \2", text)
    # Whatever this escapes is in double quotes, where the escape means the same character.
    return plain(text)


def _represent_text(dumper: SafeDumper, text: str) -> ScalarNode:
    style = None
    if plain(text) != text or _OTHER_LINE_BREAK.search(text) or _NUMBER_LIKE.fullmatch(text):
        style = '"'
    elif "\n" in text:
        style = "|"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=style)
