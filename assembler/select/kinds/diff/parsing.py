"""Splits a unified diff into its files, hunks and commit messages."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from assembler.select.failures import Sign, sign_of

_SAMPLE = 50_000  # characters in which the first file must start
_MOST_STRAY_LINES = 60
_LONGEST_MESSAGE_PART = 12  # lines
_OPENING = re.compile(r"(?m)^(?:(?:<output>)?diff --(?:git|cc) |--- .*\n\+\+\+ .*\n@@ )")
_FILE = re.compile(r"(?:<output>)?diff -|Index: |Only in |Binary files ")
_HEADER = re.compile(r"index |(?:old|new|deleted) (?:file )?mode |(?:dis)?similarity |rename |copy |Binary |={60}")
_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@|@@@ ")
_COMMIT = re.compile(r"(?:commit|From) [0-9a-f]{7,64}\b|[0-9a-f]{7,40} \S")
_STATISTIC = re.compile(r" \S.* \| +(?:\d+|Bin)| \d+ files? changed|\s*$|\\ |\t")
_PASSES = re.compile(r"\b(?:PASS(?:ED)?|\d+ passed)(?!\w)")


@dataclass
class File:
    """One file's change, which is added up as its lines are read."""

    name: str
    start: int
    stop: int
    change: str = ""
    added: int = 0
    removed: int = 0


class Part(NamedTuple):
    """Lines that are kept or left out together."""

    role: Literal["header", "hunk", "commit", "message", "stray"]
    start: int
    stop: int
    needs: tuple[int, ...] = ()


class Diff(NamedTuple):
    """The parts cover the lines, in order."""

    lines: list[str]
    parts: list[Part]
    files: list[File]


def parse(text: str) -> Diff | None:
    """The diff, or None if the text is something else, such as a log that quotes one."""
    if not _OPENING.search(text, 0, _SAMPLE):
        return None
    lines = text.removesuffix("\n").split("\n")
    parts: list[Part] = []
    files: list[File] = []
    commit: tuple[int, ...] = ()
    header: tuple[int, ...] = ()
    strays = 0
    at = 0
    while at < len(lines):
        line = lines[at]
        if _FILE.match(line) or _names_at(lines, at):
            if "\r" in line.rstrip("\r"):
                return None  # The diff's own lines end in a carriage return alone.
            files.append(_file(lines, at))
            header = (len(parts),)
            parts.append(Part("header", at, files[-1].stop, commit))
        elif files and _HUNK.match(line):
            _add_hunk(lines, at, files[-1])
            parts.append(Part("hunk", at, files[-1].stop, commit + header))
        elif _COMMIT.match(line):
            commit = (len(parts),)
            parts.append(Part("commit", at, at + 1))
        elif _STATISTIC.match(line) or (commit and parts[-1].role in ("commit", "message")):
            if parts and parts[-1].role in ("commit", "message") and at - parts[-1].start < _LONGEST_MESSAGE_PART:
                parts[-1] = parts[-1]._replace(stop=at + 1)
            else:
                parts.append(Part("message", at, at + 1, commit))
        else:
            strays += 1
            if strays > _MOST_STRAY_LINES or _is_from_a_log(line):
                return None
            parts.append(Part("stray", at, at + 1))
        at = parts[-1].stop
    return Diff(lines, parts, files)


def _names_at(lines: list[str], at: int) -> bool:
    return lines[at].startswith("--- ") and at + 1 < len(lines) and lines[at + 1].startswith("+++ ")


def _file(lines: list[str], start: int) -> File:
    opening = lines[start].rstrip()
    name = re.split(r' "?b/|^diff --cc ', opening)[-1].rstrip('"')
    file = File(name, start=start, stop=start)
    if not _names_at(lines, start):
        file.stop += 1
    while opening.startswith(("diff", "Index", "<")) and file.stop < len(lines) and _HEADER.match(lines[file.stop]):
        line = lines[file.stop].rstrip()
        if line.startswith(("new file", "deleted", "Binary")):
            file.change = file.change or line.split()[0].lower()
        elif line.startswith("rename from "):
            file.change = "renamed from " + line.removeprefix("rename from ")
        file.stop += 1
    if file.stop < len(lines) and _names_at(lines, file.stop):
        old, new = (line[4:].partition("\t")[0].strip('"\r') for line in lines[file.stop : file.stop + 2])
        file.name = old.removeprefix("a/") if new == "/dev/null" else new.removeprefix("b/")
        file.stop += 2
    return file


def _add_hunk(lines: list[str], start: int, file: File) -> None:
    """A hunk's own counts say where it ends, as a removed line may look like the header of a file."""
    counts = _HUNK.match(lines[start])
    left = len(lines) * 2  # The hunk of a merge has other counts, and runs on while its lines look like a hunk's.
    if counts and counts[0] != "@@@ ":
        left = int(counts[1] or 1) + int(counts[2] or 1)
    at = start + 1
    while at < len(lines):
        sign = lines[at][:1]
        if sign != "\\" and (left <= 0 or sign not in " +-\r"):
            break
        if sign == "+":
            file.added += 1
            left -= 1
        elif sign == "-":
            file.removed += 1
            left -= 1
        elif sign != "\\":
            left -= 2
        at += 1
    file.stop = at


def _is_from_a_log(line: str) -> bool:
    return sign_of(line) in (Sign.FAILURE, Sign.TOTALS) or bool(_PASSES.search(line[:500]))
