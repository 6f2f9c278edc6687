"""Looks a model's name up in the table in models.toml."""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

_BEYOND_ANY_VERSION = 100
_MAKER_PREFIX = re.compile(r"^(?:openai|anthropic|gemini|google|models)[/:]")
_DATE_SUFFIX = re.compile(r"-\d{4}-?\d\d-?\d\d$")


@dataclass(frozen=True, slots=True)
class Model:
    """What is known about one model. The defaults describe a model of no known family."""

    name: str
    known: bool = False  # one provider serves it, by rules that the table has
    family: str = ""
    version: float = 0.0
    api: str = "openai-chat"
    tokenizer: str = "estimate"

    window: int | None = None
    input_limit: int | None = None
    output_limit: int | None = None

    input_price: float | None = None  # US dollars per million tokens on the maker's own API, if the table has it
    long_input: int | None = None  # a request of more tokens than this pays `long_input_price` for all of them
    long_input_price: float | None = None

    cache_minimum: int = 1024
    cache_read: float = 1.0  # prices, as multiples of the price of plain input
    cache_write: float = 1.0
    breakpoints: bool = False  # takes OpenAI's explicit cache breakpoints

    binds_thinking: bool = False  # checks, or may check, the prefix under signed thinking
    always_thinks: bool = False  # thinks when the request does not mention thinking
    must_think: bool = False  # refuses a reasoning effort of "none"
    keeps_reasoning: bool = False  # reasoning from finished turns is billed again
    prefill: bool = True  # a request may end on the model's own message
    system_messages: bool = False  # takes Anthropic's system messages inside the conversation
    max_strict_tools: int = 0  # in one request, or zero if no limit is known
    tool_search_api: str = ""  # the API on which it can search for tools that are deferred
    tools_need_no_reasoning: bool = False  # Chat rejects function tools while the model reasons

    # These depend on the platform. Kinds of block are separated by spaces.
    call_id: str = ""  # the pattern that Chat's call ids must match, if there is one
    signs_calls: bool = False  # on Chat, a reply's first call needs a thought signature
    after_results: str | None = None  # the only kinds that may follow a result before the model replies
    in_results: str = ""  # the kinds of media that a result may hold on Converse
    result_status: bool = False  # Converse takes a result's `status`
    takes_reasoning: str = "signed"  # what Converse takes back: "none", "signed" or "any"
    server_tools: bool = False  # Converse runs tools for it
    cache_points: bool = False
    cache_point_ttl: bool = False

    framing: str = "open"  # the prompt format, and after a slash its variant, in its API's fees.json
    tool_preamble: int = 0  # Anthropic's published cost of having tools, and of having to call one
    forced_preamble: int = 0
    image: str = "tiles"  # the rule in providers/media.py, which the numbers below fill in
    image_base: int = 85
    image_tile: int = 170
    image_edge: int = 2048
    image_budget: int = 1536
    image_rate: float = 1.0
    patch: int = 32
    file_detail: str = "low"  # at which Responses draws the pages of a PDF, unless the file asks for another

    # The provider refuses a request that passes one of these. Zero means that none is known. Bytes are of base64.
    max_request_bytes: int = 0
    max_images: int = 0
    max_documents: int = 0
    many_images: int = 0  # with more than this many, none may have a side over `many_images_edge`
    many_images_edge: int = 0
    max_image_edge: int = 0
    max_image_bytes: int = 0
    max_file_bytes: int = 0  # of all the files in a request that are not images
    max_pages: int = 0  # of all the PDFs in a request
    max_file_pages: int = 0

    def input_price_at(self, tokens: int) -> float | None:
        """US dollars per million input tokens, in a request of this size."""
        if self.long_input and tokens > self.long_input:
            return self.long_input_price
        return self.input_price

    @property
    def is_claude(self) -> bool:
        """Whether Claude's rules apply, on whichever API or platform it is served."""
        return self.family == "claude"


@lru_cache(maxsize=256)
def find_model(name: str) -> Model:
    """The model that `name` means, under any date, cloud prefix, router prefix or fine-tune suffix."""
    base_name = name.lower()
    if base_name.startswith("ft:"):
        # What follows the base model is the owner's own wording.
        base_name = base_name.split(":")[1]

    for family, entry in _families().items():
        match = re.search(entry["pattern"], base_name)
        if match:
            version = _version(match, unversioned=entry.get("unversioned", 0))
            fields = _fields(entry["rules"], name=base_name[match.start() :], version=version)
            return Model(name, family=family, version=version, **fields, **_prices(name))
    return Model(name)


def served_on(model: Model, api: str) -> Model:
    """The model with the rules of the platform that its name and this API point to."""
    rules = [rule for rule in _table()["platforms"] if rule.get("on", api) == api]
    fields = _fields(rules, name=model.name.lower(), version=model.version)
    fields.pop("on", None)
    fields["known"] = model.known
    return replace(model, **fields)


def retirement(name: str) -> datetime.date | None:
    """The day on which a model's maker stops serving it, if that has been announced."""
    return _listed("retirements", name).get("on")


def table_date() -> datetime.date:
    """When the table was last checked. Advice goes by this, so that the clock never changes what a commit gets."""
    dated: datetime.date = _table()["dated"]
    return dated


def model_names() -> tuple[str, ...]:
    """Well-known names, to suggest in place of a misspelt one."""
    return tuple(_table()["names"])


def _prices(name: str) -> dict[str, Any]:
    return {key: value for key, value in _listed("prices", name).items() if key != "names"}


def _listed(section: str, name: str) -> dict[str, Any]:
    """The entry that lists this very model, by its whole name or else without its date. It is empty if none does."""
    entries: dict[str, dict[str, Any]] = {each: entry for entry in _table()[section] for each in entry["names"]}
    name = _MAKER_PREFIX.sub("", name)
    return entries.get(name) or entries.get(_DATE_SUFFIX.sub("", name), {})


def _version(match: re.Match[str], *, unversioned: float) -> float:
    major = match["major"]
    if not major:
        return float(unversioned)
    minor = int(match.groupdict().get("minor") or 0)
    if minor > 9:
        # 5.10 is written 5.910, which falls between 5.9 and 6.0.
        return float(f"{major}.9{minor}")
    return float(f"{major}.{minor}")


def _fields(rules: list[dict[str, Any]], *, name: str, version: float) -> dict[str, Any]:
    """What a family's rules say of one model. A later rule overrides an earlier one."""
    fields: dict[str, Any] = {"known": True}
    for rule in rules:
        values = dict(rule)
        since = values.pop("since", 0)
        until = values.pop("until", _BEYOND_ANY_VERSION)
        pattern = values.pop("named", "")
        if since <= version < until and re.search(pattern, name):
            fields.update(values)
    return fields


def _families() -> dict[str, dict[str, Any]]:
    return {name: entry for name, entry in _table().items() if isinstance(entry, dict)}


@cache
def _table() -> dict[str, Any]:
    import tomllib

    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
