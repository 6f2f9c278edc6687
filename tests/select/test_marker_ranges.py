"""Each marker's id and range fetch exactly its gap, in every kind of text and however the kinds are nested."""

import html
import json
import random
import re

import pytest

from assembler import assemble
from tests.support.samples import spec, tool_round

# Every record has one serial, so the serials tell what is shown, what is fetched, and in which order.
SERIAL = re.compile(r"zq\d{5}")
MARKER = re.compile(
    r"\[(?P<range>(?:line|character|item)s? \d+(?:-\d+)? of [^\]]*?) left out[^;\]]*"
    r"(?:; fetch_context id: (?P<id>messages\[1\][^\]]*))?\]"
)
QUOTED = "[lines 7-9 of 31 left out]"
KEYS = ["body", "", " ", "a b ", "a/b", "~1", "0", "#1", "#text", "x#text", 'q"', "b\\1", "n\nl", "ключ", "a]", "\x7f"]
KEYS += ["x left out", "a; id: b", "in /c", "lines 1-2", "k" * 2100]


class Texts:
    """Writes random texts, whose serials rise."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.innermost = ""
        self._last = 0

    def serials(self):
        first = self._last + 1
        self._last += self.random.randint(130, 200)
        return [f"zq{number:05}" for number in range(first, self._last + 1)]

    def prose(self):
        joint = self.random.choice([" ", "\n", "\r\n", "\n\n"])
        return joint.join(f'The crate {serial} was marked "dry" at the café.' for serial in self.serials())

    def quoting(self):
        return f"It said {QUOTED} and stopped.\n{self.prose()}"

    def log(self):
        levels = ["INFO"] * 30 + ["ERROR"]
        return "".join(f"2031-04-05 10:11:12 {self.random.choice(levels)} job {each} ran\n" for each in self.serials())

    def table(self):
        return "name,shelf,note\n" + "".join(f"{serial},left,in the usual place\n" for serial in self.serials())

    def code(self):
        return "".join(f"def load(path):\n    return read(path, '{serial}')\n\n" for serial in self.serials())

    def listing(self):
        lines = self.code().splitlines()
        return "".join(f"{number:6}\t{line}\n" for number, line in enumerate(lines, self.random.choice([1, 700])))

    def diff(self):
        hunks = [f"@@ -{n * 9},1 +{n * 9},1 @@\n-old\n+new {serial}\n" for n, serial in enumerate(self.serials(), 1)]
        return "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n" + "".join(hunks)

    def xml(self):
        joint = self.random.choice(["", "\n"])
        crates = [f"<crate><id>{serial}</id><state>dry</state></crate>" for serial in self.serials()]
        return joint.join(["<stock>", *crates, "</stock>"])

    def page(self):
        joint = self.random.choice(["", "\n"])
        parts = [f"<h2>Crate</h2><p>Crate {serial} is &quot;dry&quot;.</p>" for serial in self.serials()]
        return joint.join(["<!doctype html><html><body>", *parts, "</body></html>"])

    def records(self):
        records = [{"id": serial, "state": "dry"} for serial in self.serials()]
        stream = "\n".join(map(json.dumps, records))
        keyed = {self.random.choice(KEYS[:-1]): {"rows": records}}
        return self.random.choice([stream, str(records), json.dumps(keyed, indent=1)])

    def nested(self, kind, depth):
        """A text of one kind inside `depth` others."""
        if not depth:
            self.innermost = getattr(self, kind)()
            return self.innermost
        inner = self.nested(kind, depth - 1)
        key = json.dumps(self.random.choice(KEYS))
        holder = self.random.choice(["mapping", "list", "same key twice", "page"])
        if holder == "page":
            body = f"<p>{html.escape(inner)}</p>" if inner[0] in "[{" else f"<pre>{html.escape(inner)}</pre>"
            return f"<!doctype html><html><body>{body}</body></html>"
        if holder == "list":
            return f"[1, {{{key}: [{json.dumps(inner)}]}}]"
        earlier = f'{key}: "none", ' if holder == "same key twice" else ""
        return f'{{"status": 200, {earlier}{key}: {json.dumps(inner)}}}'


KINDS = ["prose", "quoting", "log", "table", "code", "listing", "diff", "xml", "page", "records"]


def letters(text):
    """What is left of a text however often it was escaped. A marker has a line of its own, even amid an entity."""
    text = text.replace("\n", "")
    return re.sub(r"\\+(?:[nrt]|u\w{4})|&(?:amp;)*(?:#?\w+;)?|[^a-zA-Z0-9]", "", text)


def fetched(context, item_id, wanted):
    first = context.fetch(item_id, range=wanted)
    assert "\n[That was " in first, first
    paging = re.search(r"\[That was page 1 of (\d+)", first)
    later = [context.fetch(item_id, page, range=wanted) for page in range(2, int(paging[1]) + 1)] if paging else []
    return "".join(page.rpartition("\n[That was ")[0] for page in [first, *later])


@pytest.mark.parametrize("depth", [0, 1, 2, 3])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_a_cut_with_its_gaps_fetched_holds_every_record_once_and_in_order(seed, kind, depth):
    texts = Texts(f"{seed} {kind} {depth}")
    text = texts.nested(kind, depth)
    rules = spec(8000, tools={"fetch": True}) | {"api": "openai-chat", "model": "gpt-5.4"}
    context = assemble(rules, {"task": "Go.", "messages": tool_round(0, text)})
    short = context.request["messages"][-1]["content"]
    # A marker with no id of its own goes by the cut's, and a page's text is named after the page.
    item_id = re.findall(r"fetch_context id: (\S+?)\](?![\]#])", short)[-1]

    def gap(marker):
        return QUOTED if marker[0] == QUOTED else fetched(context, marker["id"] or item_id, marker["range"])

    whole = MARKER.sub(gap, short)
    assert SERIAL.findall(whole) == SERIAL.findall(text)
    assert whole != short
    if kind not in ("page", "records"):
        assert letters(texts.innermost) in letters(whole)
    assert "\ufdd0" not in short
    assert "[lines 7-9 of 31 in " not in short
