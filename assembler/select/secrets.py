"""Finds credentials by their form, so that a quote of old output does not carry them on."""

from __future__ import annotations

import re

HIDDEN = "[secret]"

_NAME = r"(?:secret|passw(?:or)?d|passphrase|pwd|token|(?:api|access|private|signing|auth)[_-]?key|credentials?)"
_NAMED = re.compile(
    rf"""{_NAME}(?:[_-]?(?:key|id|value|base))?(?P<sign>\\?["']?(?: ?[:=] ?| is | )\\?["']?)"""
    r"""(?P<value>[^\s"'\\,;&<>]{{4,}})""",
    re.IGNORECASE,
)
_SELF_EVIDENT = re.compile(
    r"(?<![\w-])(?:"
    r"(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k[-_]|hf_|npm_|pypi-|whsec_|AIza|ya29\.)(?=[\w-]*\d)[\w-]{16,}"
    r"|A[KS]IA[0-9A-Z]{16}"
    r"|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]*"
    r"|(?<=[Bb]earer )(?=\S*\d)[\w.~+/=-]{12,}"
    r"|(?<=[Bb]asic )(?=\S*[\d=])[\w+/=]{12,}"
    r")"
)
_IN_ADDRESS = re.compile(r"(://[^\s/:@]*:)[^\s/@]+(?=@)")
_LONG_RUN = re.compile(r"[A-Za-z0-9+/]{32,}={0,2}")
_CHANGE_OF_CLASS = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])")
_RANDOM = 0.25  # of a key's characters differ in class from the next, and far fewer of a name's or a path's
_CODE = re.compile(r"[$%{(\[*]|[A-Za-z_.]+(?:[(\[]|$)")


def redacted(text: str) -> str:
    """A text without the values that look like credentials. Their names stay."""
    text = _NAMED.sub(_without_value, text)
    text = _SELF_EVIDENT.sub(HIDDEN, text)
    if "://" in text:
        text = _IN_ADDRESS.sub(rf"\1{HIDDEN}", text)
    return _LONG_RUN.sub(_unless_a_name, text)


def _without_value(match: re.Match[str]) -> str:
    value = match["value"]
    sign = match["sign"]
    # An environment or a record gives real values, while code and prose put variables and words after such names.
    is_literal = sign == "=" or sign.endswith(('"', "'"))
    is_a_count = value.rstrip(".)").isdigit() and "token" in match[0].lower()
    if is_a_count or value[0] in "$%{[*" or (not is_literal and (_CODE.match(value) or not re.search(r"\d", value))):
        return match[0]
    return match[0].removesuffix(value) + HIDDEN


def _unless_a_name(match: re.Match[str]) -> str:
    """A key is a long run of random letters in both cases. A commit's hash has one case, and is worth keeping."""
    run = match[0]
    has_both_cases = run != run.lower() and run != run.upper()
    if has_both_cases and len(_CHANGE_OF_CLASS.findall(run)) >= _RANDOM * len(run):
        return HIDDEN
    return run
