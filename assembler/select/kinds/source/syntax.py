"""What the common programming languages look like, line by line. No parser would take half a file."""

from __future__ import annotations

import re
from typing import NamedTuple

from assembler.select.numbering import without_number

_SAMPLE = 40_000  # characters
_LAST_PART = 3000  # characters in which a log gives its outcome
_LONGEST_LINE = 240  # characters that are looked at
_FEWEST_LINES = 5
_LEAST_CODE = 0.5  # of the lines that are neither blank, comments nor data

COMMENT = re.compile(r"\s*(?:#(?!include|define|if|endif)|//|/\*|\*|--\s|;;)")
_BLOCK_COMMENT = re.compile(r'(?s)""".*?(?:"""|\Z)|(?<!\S)/\*.*?(?:\*/|\Z)|\n=(?:head1|pod)\b.*?(?:\n=cut|\Z)')
# Brackets and literals are as common in JSON as in code, so they count for neither.
_DATA = re.compile(r"""\s*(?:[\[\]{}(), ]*$|[\[{]*["']|(?:-?[\d.]+|true|false|null),?$)""")
_CODE = re.compile(
    r"""\s*(?:
        (?:def|class|import|from\s\S+\simport|return|raise|yield|assert|package|use|using|require|func|fn|pub|let|var
            |val|const|export|module|elif|elsif|else|end|fi|done|esac|local|echo|pass|break|continue|case|defer
            |SELECT|FROM|WHERE|CREATE|INSERT|ALTER)\b
        | (?:if|for|while|with|try|except|finally|unless)\b.*(?:[:)]|then|do)$
        | [@\#][\w\[] | [})] | \.\w+\(
        | [\w.$@\[\]"'*]+(?:,\s\w+)*(?::\s[^=]+)?\s(?:[-+*/|:]?=|<-)\s
        | [\w.$:]+\(.*[,)]$
        | \s[\w."'=*-]+,$
        | .*(?:[;{(]|\sdo(?:\s\|.*\|)?)$
    )""",
    re.VERBOSE,
)
# Test runners, compilers, searches and manuals all quote code, and give themselves away by lines like these.
_QUOTES_CODE = re.compile(
    r"""(?m)^(?:E[ ]{3}|Traceback\ \(|_{3,}\ .+\ _{3,}|={3,}\ .+\ ={3,}|```|@@\ -\d
        | (?:FAIL|FAILED|PASS|PASSED|ERROR|WARN|WARNING|INFO)(?::\ |\ +[^\s=]) | ---\ FAIL
        | (?:error|warning)(?:\[\w+\])?:\ \w
        | \[?\d{4}-\d\d-\d\d[T\ ]\d | [\w./-]+\.\w+[:(]\d+[:,] | [\w.-]*/[\w./-]+\.\w+:
        | [ ]+at\ .*:\d+\)?$ | [ ]+-->\ \S+:\d | \x1b\[ | \.\.\ [\w-]+::)""",
    re.VERBOSE,
)
_MODIFIERS = (
    r"(?:(?:export|default|declare|pub(?:\([\w ]+\))?|public|private|protected|internal|static|final|abstract|async"
    r"|unsafe|override|open|sealed|data|suspend|inline|partial|local|typedef) )*"
)
_NOT_A_NAME = (
    r"(?!(?:if|else|for|foreach|while|switch|catch|return|new|throw|await|do|match|case|with|using|go|defer)\b)"
)
_DEFINITIONS = (
    # After a keyword, as in Python, Go, Rust, Ruby, Kotlin and JavaScript.
    rf"{_MODIFIERS}(?:def|defp|class|func|fn|fun|function\*?|sub|struct|enum|interface|trait|impl(?:<[^>]*>)?|module"
    r"|defmodule|mod|namespace|object|record|type) (?:\([^)]*\) |self\.)?([\w$]+)"
    r"(?=$|[(<\[:?!.]| ?[{(=<:]| (?:extends|implements|for|struct|interface|func|do)\b)",
    # A function that is given a name.
    rf"{_MODIFIERS}(?:(?:const|let|var) )?(?:[\w$]+\.)*([\w$]+) = (?:async )?(?:function\b|\([^()]*\)[^=()]*=>)",
    # After a type, as in C, Java and C#.
    rf"{_NOT_A_NAME}(?:[\w:<>,\[\]*&?]+ ){{0,6}}[*&]*{_NOT_A_NAME}([\w:~$]+) ?\([^;()]*\)[\w ,.:<>\[\]|]*\{{$",
    rf"(?=public |private |protected |static ){_MODIFIERS}(?:[\w:<>,\[\]*&?]+ ){{0,4}}\**(\w+)\([^;]*$",
    r"CREATE (?:OR REPLACE )?(?:TABLE|VIEW|FUNCTION|PROCEDURE) (?:IF NOT EXISTS )?([\w.]+)",
)
_DEFINITION = re.compile("|".join(_DEFINITIONS))
# In C, the brace is often on the next line.
_SIGNATURE = re.compile(rf"{_NOT_A_NAME}(?:[\w:<>,\[\]*&]+ ){{0,6}}[*&]*([\w:~]+) ?\([^;]*$")
_BRACE_REACH = 6  # lines


class Definition(NamedTuple):
    """The line that opens a class, a function or the like."""

    line: int  # from 0
    name: str
    indent: int
    signature: str


def is_code(text: str, *, numbered: bool) -> bool:
    """Whether a text is source code, rather than something that quotes some."""
    sample = f"{text[:_SAMPLE]}\n{text[_SAMPLE:][-_LAST_PART:]}"
    if numbered:
        sample = "\n".join(map(without_number, sample.split("\n")))
    sample = _BLOCK_COMMENT.sub("", sample[:_SAMPLE]) + sample[_SAMPLE:]
    lines = [line[:_LONGEST_LINE].rstrip() for line in sample.split("\n")]
    if any(map(_QUOTES_CODE.match, lines)):
        return False
    if lines[0].startswith("#!/"):
        return True
    lines = [line for line in lines if not (_DATA.match(line) or COMMENT.match(line))]
    code = [line for line in lines if _CODE.match(line)]
    return len(code) >= max(_FEWEST_LINES, _LEAST_CODE * len(lines))


def definitions(lines: list[str]) -> list[Definition]:
    """The definitions among lines that have no numbers."""
    found = []
    for number, line in enumerate(lines):
        signature = line[:_LONGEST_LINE].strip()
        match = _DEFINITION.match(signature)
        if not match and "(" in signature and line[0].isalpha() and _opens_body(lines, number):
            match = _SIGNATURE.match(signature)
        if match:
            indent = len(line) - len(line.lstrip())
            found.append(Definition(number, name=match[match.lastindex or 0], indent=indent, signature=signature))
    return found


def _opens_body(lines: list[str], number: int) -> bool:
    return any(line.rstrip() == "{" for line in lines[number + 1 : number + _BRACE_REACH])
