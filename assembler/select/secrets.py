"""Finds credentials by their form, so that a quote of old output does not carry them on."""

from __future__ import annotations

import re

HIDDEN = "[secret]"

_NAME = (
    r"secret|passw(?:or)?d|passphrase|(?<!old)(?<=\w)pwd|(?<!page_)(?<!page)token|credentials?|cookie|authorization"
    r"|(?:api|access|private|signing|auth|license)[_-]?key|(?-i:(?<!PRIMARY)_KEY|_PASS)"
)
_IN_A_NAME = ("secret", "pass", "pwd", "token", "credential", "cookie", "authorization", "key")
_FIELD = re.compile(rf"(?:{_NAME})$", re.IGNORECASE)
_NAMED = re.compile(
    rf"(?:{_NAME})(?:[_-]?(?:key|value|base))?"
    r"""(?P<sign>\\?["']?(?: ?[:=] ?| is | )(?:Bearer |Basic |Token )?(?P<quote>\\?["'])?)"""
    r"""(?P<value>(?(quote)[^"'\\\n]{4,200}|[^\s"'`\\,;&<>]{4,}))""",
    re.IGNORECASE,
)
_SELF_EVIDENT = re.compile(
    r"(?<![\w-])(?:"
    r"(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k[-_]|hf_|npm_|pypi-|whsec_|AIza|ya29\.)"
    r"(?=[\w-]{0,30}[^\W_]{12})(?=[\w-]{0,99}\d)[\w-]{16,}"
    r"|A[KS]IA[0-9A-Z]{16}"
    r"|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]*"
    r"|(?<=[Bb]earer )(?=\S*\d)[\w.~+/=-]{12,}"
    r"|(?<=[Bb]asic )(?=\S*[\d=])[\w+/=]{12,}"
    r")"
)
_AFTER_A_USER = re.compile(
    r"(://[^\s/:@]*:(?=[^\s/@]+@)|\bcurl .{0,200}?(?:-u|--user) [^\s:]{1,64}:|\bmysql\w* .{0,200}?(?<= )-p)[^\s@]+"
)
_PRIVATE_KEY = re.compile(r"(?<=PRIVATE KEY-----)(?:\s[\w+/=]{4,}(?!\S))+")
_LONG_RUN = re.compile(r"[A-Za-z0-9+/]{32,}={0,2}")
_CHANGE_OF_CLASS = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])")
_RANDOM = 0.25  # of a key's characters differ in class from the next, and far fewer of a name's or a path's
_CODE = re.compile(
    r"[$%{(\[*=/~]|[\w.]+[(\[]|(?:self|this|args|config|settings|os|process)\.|(?:None|null|true|false)\b", re.I
)
_SHORTEST_IN_PROSE = 6  # characters
_SHORTEST_KEY = 12  # characters, of one that has no name beside it


def redacted(text: str) -> str:
    """A text without the values that look like credentials. Their names stay."""
    # Nearly every text has none, and a plain search for what a pattern needs is many times faster than the pattern.
    folded = text.casefold()
    if any(part in folded for part in _IN_A_NAME):
        text = _NAMED.sub(_without_value, text)
    has_a_long_word = max(map(len, text.split()), default=0) >= _SHORTEST_KEY
    if has_a_long_word:
        text = _SELF_EVIDENT.sub(HIDDEN, text)
    if "://" in text or "curl " in text or "mysql" in text:
        text = _AFTER_A_USER.sub(rf"\1{HIDDEN}", text)
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(f" {HIDDEN}", text)
    return _LONG_RUN.sub(_unless_a_name, text) if has_a_long_word else text


def names_a_secret(name: str) -> bool:
    """Whether a field with this name holds a credential."""
    return bool(_FIELD.search(name))


def _without_value(match: re.Match[str]) -> str:
    return match[0].removesuffix(match["value"]) + HIDDEN if _is_a_value(match) else match[0]


def _is_a_value(match: re.Match[str]) -> bool:
    """An environment or a record gives real values, while code and prose put variables and words after such names."""
    name = match.string[match.start() : match.start("sign")]
    sign = match["sign"]
    value = match["value"].rstrip(".):")
    is_a_count = value.isdigit() and name.lower() == "token"
    if is_a_count or _CODE.match(value) or name.lower() in value.lower().split("_"):
        return False
    is_assigned = ":" in sign or "=" in sign
    if is_assigned and match["quote"]:
        return True
    if sign == "=" and (name.isupper() or name.lower().startswith("pass")):
        return True
    return len(value) >= _SHORTEST_IN_PROSE and " " not in value and any(map(str.isdigit, value))


def _unless_a_name(match: re.Match[str]) -> str:
    """A key is a long run of random letters in both cases. A commit's hash has one case, and is worth keeping."""
    run = match[0]
    has_both_cases = run != run.lower() and run != run.upper()
    if has_both_cases and len(_CHANGE_OF_CLASS.findall(run)) >= _RANDOM * len(run):
        return HIDDEN
    return run
