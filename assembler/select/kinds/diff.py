"""Diffs: every file's name, and whole hunks."""

from __future__ import annotations

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

from assembler.select.cutting import MOST_CHARACTERS_TO_A_TOKEN, CutRequest
from assembler.select.failures import Sign, sign_of
from assembler.select.lines import has_mostly_returns
from assembler.select.markers import Markers
from assembler.select.ranking import lexical_rank
from assembler.select.selection import Candidate, Selection

ORDER = 40

_DETAILED_LIST_SHARE = 0.5
_LIST_SHARE = 0.9
_GAP_TOKENS = 14
_MOST_RANKED = 2_000_000  # characters, shared among the parts
_GENERATED = re.compile(r"(?:[.-]lock(?:\.\w+)?|\.min\.\w+|\.map|\.snap|\.svg|go\.sum)$|(?:^|/)(?:vendor|dist)/")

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


def cut(text: str, request: CutRequest) -> str | None:
    """A list of the files, and then the hunks that matter most."""
    diff = _parse(text)
    if diff is None or not diff.files:
        return None
    if len(diff.files) == 1 and has_mostly_returns(text):
        return None  # To a diff, such a file is one line, which is too long to show.
    candidates = _candidates(diff, request)
    selection = Selection(candidates, request.count, gap_tokens=_GAP_TOKENS)
    # What stands around the diff, such as an exit status, comes first. The outermost lines are likeliest to hold it.
    strays = [index for index, part in enumerate(diff.parts) if part.role == "stray"]
    selection.take(strays[:2] + strays[-2:], request.max_tokens // 2)
    file_list = _file_list(diff.files, request, request.max_tokens - selection.tokens - 2 * _GAP_TOKENS)
    room = request.max_tokens - request.count(file_list) - _GAP_TOKENS
    selection.fill(room // 4, among=[index for index, part in enumerate(diff.parts) if part.role != "hunk"])
    selection.fill(room)

    def write(chosen: list[int], opening: range = range(0)) -> str:
        kept = {line for index in chosen for line in range(diff.parts[index].start, diff.parts[index].stop)}
        return "\n".join([file_list, *_with_gaps(diff.lines, sorted(kept.union(opening)), opening)])

    if selection.tokens < room // 2:
        # Rather than leave the room empty, show how the best of the hunks that are too large begins.
        chosen = [index for pick in selection.picks for index in pick]
        left = {index for index, part in enumerate(diff.parts) if part.role == "hunk"}.difference(chosen)
        if left:
            hunk = diff.parts[max(sorted(left), key=lambda index: candidates[index].worth)]
            chosen += hunk.needs
            stops = range(hunk.start + 1, min(hunk.stop, hunk.start + room))
            length = bisect_left(
                stops, True, key=lambda stop: request.count(write(chosen, range(hunk.start, stop))) > request.max_tokens
            )
            if length > 1:
                return write(chosen, range(hunk.start, hunk.start + length))
    short = selection.write(write, request.max_tokens) or write([])
    return short if request.count(short) <= request.max_tokens else None


def _candidates(diff: _Patch, request: CutRequest) -> list[Candidate]:
    """Hunks that were asked about are worth most, and then each file's first, so that many files are seen."""
    # A part of this length never fits, so the rest of it need not be counted.
    longest = MOST_CHARACTERS_TO_A_TOKEN * request.max_tokens
    texts = ["\n".join(diff.lines[part.start : part.stop])[:longest] for part in diff.parts]
    names = {file.start: file.name for file in diff.files}
    ranked = []
    worths = []
    name = ""
    place = 0  # of a hunk in its file
    for part, text in zip(diff.parts, texts, strict=True):
        place += 1
        if part.role == "header":
            name = names[part.start]
            place = 0
            worths.append(0.0)
        elif part.role == "hunk":
            worths.append((0.02 if _GENERATED.search(name) else 1) * (0.5 + 0.5 / place))
        else:
            worths.append(0.4 if part.role == "message" and part.needs else float(part.role != "message"))
        ranked.append(f"{name} {text[: _MOST_RANKED // len(texts)]}" if part.role == "hunk" else "")

    scores = lexical_rank(request.query, ranked)
    best = max(scores) or 1.0
    candidates = []
    for index, part in enumerate(diff.parts):
        earliness = 1 - 0.01 * index / len(texts)
        worth = worths[index] * earliness * (1 + 10 * (scores[index] / best) ** 2)
        candidates.append(Candidate(texts[index], worth, needs=part.needs))
    return candidates


def _file_list(files: list[_FileChange], request: CutRequest, room: int) -> str:
    """Every file with its size and place, or else every name, or else as many names as fit."""

    def titled(title: str, entries: list[str]) -> str:
        return "\n".join([Markers(request.source).note(title), *entries])

    def is_too_long(text: str, share: float) -> bool:
        return len(text) > MOST_CHARACTERS_TO_A_TOKEN * room or request.count(text) > room * share

    title = f"Every file in this diff, and the lines of the diff{request.within} that it takes"
    detailed = titled(title, list(map(_entry, files)))
    if not is_too_long(detailed, _DETAILED_LIST_SHARE):
        return detailed
    names = list(dict.fromkeys(file.name for file in files))

    def named(number: int) -> str:
        title = "Every file in this diff"
        if number < len(names):
            title = f"The first {number} of the {len(names)} files in this diff"
        return titled(title, _by_folder(names[:number]))

    if not is_too_long(named(len(names)), 1):
        return named(len(names))
    numbers = range(1, min(len(names), room) + 1)
    return named(bisect_left(numbers, True, key=lambda number: is_too_long(named(number), _LIST_SHARE)))


def _entry(file: _FileChange) -> str:
    change = f" ({file.change})" if file.change else ""
    return f"{file.name}{change} +{file.added} -{file.removed}, lines {file.start + 1}-{file.stop}"


def _by_folder(paths: list[str]) -> list[str]:
    folders = defaultdict(list)
    for path in paths:
        folder, name = posixpath.split(path)
        folders[folder].append(name)
    return [
        posixpath.join(folder, names[0] if len(names) == 1 else "{" + ", ".join(names) + "}")
        for folder, names in folders.items()
    ]


def _with_gaps(lines: list[str], kept: list[int], opening: range) -> list[str]:
    markers = Markers("")  # The list of files has named the source.
    written = []
    done = 0
    for line in [*kept, len(lines)]:
        if opening and done == opening.stop:
            written.append(markers.note("The hunk above is not complete"))
        if line > done:
            written.append(markers.gap("line", done + 1, line, of=len(lines)))
        written += lines[line : line + 1]
        done = line + 1
    return written


@dataclass
class _FileChange:
    """One file's change, which is added up as its lines are read."""

    name: str
    start: int
    stop: int
    change: str = ""
    added: int = 0
    removed: int = 0


class _Section(NamedTuple):
    """Lines that are kept or left out together."""

    role: Literal["header", "hunk", "commit", "message", "stray"]
    start: int
    stop: int
    needs: tuple[int, ...] = ()


class _Patch(NamedTuple):
    """The parts cover the lines, in order."""

    lines: list[str]
    parts: list[_Section]
    files: list[_FileChange]


def _parse(text: str) -> _Patch | None:
    """The diff, or None if the text is something else, such as a log that quotes one."""
    if not _OPENING.search(text, 0, _SAMPLE):
        return None
    lines = text.removesuffix("\n").split("\n")
    parts: list[_Section] = []
    files: list[_FileChange] = []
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
            parts.append(_Section("header", at, files[-1].stop, commit))
        elif files and _HUNK.match(line):
            _add_hunk(lines, at, files[-1])
            parts.append(_Section("hunk", at, files[-1].stop, commit + header))
        elif _COMMIT.match(line):
            commit = (len(parts),)
            parts.append(_Section("commit", at, at + 1))
        elif _STATISTIC.match(line) or (commit and parts[-1].role in ("commit", "message")):
            if parts and parts[-1].role in ("commit", "message") and at - parts[-1].start < _LONGEST_MESSAGE_PART:
                parts[-1] = parts[-1]._replace(stop=at + 1)
            else:
                parts.append(_Section("message", at, at + 1, commit))
        else:
            strays += 1
            if strays > _MOST_STRAY_LINES or _is_from_a_log(line):
                return None
            parts.append(_Section("stray", at, at + 1))
        at = parts[-1].stop
    return _Patch(lines, parts, files)


def _names_at(lines: list[str], at: int) -> bool:
    return lines[at].startswith("--- ") and at + 1 < len(lines) and lines[at + 1].startswith("+++ ")


def _file(lines: list[str], start: int) -> _FileChange:
    opening = lines[start].rstrip()
    name = re.split(r' "?b/|^diff --cc ', opening)[-1].rstrip('"')
    file = _FileChange(name, start=start, stop=start)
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


def _add_hunk(lines: list[str], start: int, file: _FileChange) -> None:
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
