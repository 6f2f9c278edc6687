"""Logs, test output and any other output in lines, such as listings and search hits."""

from __future__ import annotations

import heapq
import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise

from assembler.select.cutting import CutRequest
from assembler.select.failures import EXIT_STATUS, STEMS, Sign, sign_of
from assembler.select.lines import NUMBER, line_offset, split_lines
from assembler.select.markers import LineRanges, Markers
from assembler.select.ranking import MOST_PROBES, lexical_rank, shortlist, terms
from assembler.select.selection import Candidate, Selection

ORDER = 60

_UNWANTED = Candidate("", worth=0)
_SHORT_GAP = 30  # characters, which cost no more than the marker that would stand for them

_FEWEST_LINES = 8
_WINDOWS = 8
_WINDOW = 1500  # characters
_LOGGED = re.compile(
    r"\W{0,3}(?:\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:|\d\d:\d\d:\d\d|[A-Z][a-z]{2} [ \d]\d \d\d:|\d{1,3}(?:\.\d{1,3}){3} )"
    r"|\s*\[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|PASS|FAIL|PASSED|FAILED)[\]:]?\s(?!=)"
    r"|[^\s:]+\.\w+[:(]\d+[:,)]|\S+::\S+ [A-Z]|test \S+ \.\.\. |(?:not )?ok \d|E {3}|--- (?:PASS|FAIL): "
    r'|\s*(?:[✓✔✕✗✖] |File ".*", line \d|at \S.*:\d+\)?$|(?:error|warning)(?:\[\w+\])?: |npm (?:ERR|error|warn))'
)
_STRUCTURED = re.compile(
    r'\s*(?:[{}\]]|\[$|"[^"]*": ?|</?[a-zA-Z!]|@@ |diff --git |// |/\*|#include|#+ |```|[\w.]+ = |[\w.]+\(.*\)$'
    r"|(?:def|class|import|from|return|if|for|fn|func|const|let) )|.*[{;,]$"
)
_TECHNICAL = re.compile(r"[0-9/\\_=:\[\]<>|@]")

# Some runners write the escape character as "^[".
_COLOUR = re.compile(r"(?:\x1b|\^\[(?=\[[0-9;]*m))(?:\[[0-9;?]*[A-Za-z]|\][^\x07\x1b\n]{0,300}(?:\x07|\x1b\\)|\(B)")

_STAMP = re.compile(r"\ufeff?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.\d{6,9}Z(?: |\r?$)")
_ABOUT_TIME = re.compile(r"\b(?:when|time\w*|long|slow\w*|duration|hang\w*|\d\d?:\d\d)\b", re.IGNORECASE)
_PROGRESS = re.compile(r"(?<![\d.])(\d{1,3}(?:\.\d+)?) ?%")
_LONGEST = 500  # characters of one line
_SHORTEST = 150  # characters to which a small cap may shorten a line

_FEWEST_COMPARED = 8  # Among fewer, nothing is usual.
_MOST_VALUES = 16
# The hours and minutes of a short log have few values too, but they only tell the time.
_TIME = re.compile(rb"\d\d(?::\d\d:\d\d|\d\d[-/]\d\d[-/]\d\d[t ]\d\d:\d\d:\d\d)")
_WORD_BYTES = (string.ascii_lowercase + string.digits + "-_").encode() + bytes(range(128, 256))
_ONLY_WORDS = bytes(byte if byte in _WORD_BYTES + b"\n" else ord(" ") for byte in range(256))

_MOST_ALIKE = 3  # lines of one shape that are read, from each end of the log

_WORTH = {Sign.EXIT: 12.0, Sign.TOTALS: 11.0, Sign.FAILURE: 10.0, Sign.TROUBLE: 3.0, Sign.WARNING: 1.2}
_TOKENS_PER_FINDING = 25  # no more findings are weighed than could fit at this size
_RARE = 0.05  # the share of a field that a rare value has, at most
_LONGEST_TRACE = 60  # lines
_LONGEST_ENTRY = 20  # lines
_LEAD_UP = 40  # lines before a failing exit status, which are the end of that command's output
# Names, paths and values are what differs between reports of one fault.
_PARTICULARS = re.compile(r"""\S*[/\\_\d]\S*|"[^"]*"|'[^']*'""")
_LIBRARY_FRAME = re.compile(r"site-packages|node_modules|node:internal|/rustc/|at (?:java|jdk|sun|org\.junit)\.")
_LOCATION = re.compile(r"\w\.\w+(?::\d|\", line \d)")


def cut(text: str, request: CutRequest) -> str | None:
    """The failures with their traces, the lines that match the request, the start and the end."""
    if not _is_log(text):
        return None
    lines = _Lines(text, request)
    worths = _weigh(lines, request)
    candidates = [_UNWANTED] * len(lines)
    for number, worth in worths.items():
        candidates[number] = Candidate(lines.shown(number), worth)

    total = len(lines)
    gap_tokens = request.count(f"[{lines.ranges.name(total // 2, total)} left out]") + 1
    room = request.max_tokens - request.count(request.source) - request.count(lines.remark)
    selection = Selection(candidates, request.count, gap_tokens=gap_tokens).fill(room, among=worths)
    # Each part was charged for a line break and each gap for a marker, which the text does not always need.
    render = partial(_render, lines, source=request.source)
    draft = selection.write(render, request.max_tokens)
    spare = request.max_tokens - request.count(draft)
    if draft and spare > request.max_tokens // 12:
        selection.fill(selection.tokens + spare, among=worths)
        draft = selection.write(render, request.max_tokens)
    return draft or None


def _render(lines: _Lines, chosen: list[int], *, source: str) -> str:
    markers = Markers(source)
    written = []
    start = 0
    # A blank line that stands alone would only part one gap into two.
    solid = {number for number in chosen if lines.clean(number)}
    chosen = [number for number in chosen if solid & {number - 1, number, number + 1}]
    for number in [*chosen, len(lines)]:
        written += _gap(lines, range(start, number), markers)
        if number < len(lines):
            written.append(lines.shown(number))
        start = number + 1
    if lines.remark:
        written.append(markers.note(lines.remark))
    elif not any(source in line for line in written):
        written.append(markers.note("shortened"))
    return "\n".join(written)


def _gap(lines: _Lines, gap: range, markers: Markers) -> list[str]:
    """What stands for the lines between two chosen ones."""
    if len(gap) <= 2:
        texts = [lines.shown(number) for number in gap]
        if sum(map(len, texts)) <= _SHORT_GAP:
            return texts
    words = f"{lines.ranges.name(gap.start, gap.stop)} left out"
    if gap.start and len(gap) > 1 and all(lines.are_alike(number, gap.start - 1) for number in gap):
        words += f": {len(gap)} more like the line above, numbers aside"
    return [markers.note(words)]


def _is_log(text: str) -> bool:
    """Whether each line of a text stands by itself, as those that a command prints do."""
    sample = _sample(text)
    if len(sample) < _FEWEST_LINES:
        return False
    if _is_logged(sample) or is_log_excerpt(text):
        return True
    has_status = EXIT_STATUS.search(text[:100]) or EXIT_STATUS.search(text[-100:])
    if not has_status and sum([bool(_STRUCTURED.match(line)) for line in sample]) >= len(sample) * 0.25:
        return False
    return sum([len(line) for line in sample if _is_prose(line)]) < sum(map(len, sample)) * 0.4


def is_log_excerpt(text: str) -> bool:
    """Whether a text is a later part of a log, with the number of each line before it."""
    if line_offset(text) <= 0:
        return False
    numbers = map(NUMBER.match, _sample(text))
    return _is_logged([number.string[number.end() :] for number in numbers if number])


def _is_logged(sample: list[str]) -> bool:
    return sum([bool(_LOGGED.match(line)) for line in sample]) >= max(1, len(sample) * 0.15)


def _sample(text: str) -> list[str]:
    """The lines that are not blank, from stretches that are spread evenly over the text."""
    if len(text) > _WINDOW * _WINDOWS:
        step = (len(text) - _WINDOW) // (_WINDOWS - 1)
        text = "\n".join([text[place * step : place * step + _WINDOW] for place in range(_WINDOWS)])
    lines = [line.rstrip() for line in _COLOUR.sub("", text).splitlines() if line.strip()]
    # Stretches of one long line are not lines.
    return [line for line in lines if len(line) < _WINDOW - 2] if len(lines) > _WINDOWS * 2 else []


def _is_prose(line: str) -> bool:
    if len(line) > 400:
        return True
    has_words = len(line.split()) >= 6 or (not line.isascii() and len(line.encode(errors="replace")) > 2 * len(line))
    return has_words and len(_TECHNICAL.findall(line)) < len(line) * 0.08


class _Lines:
    """A log's lines as a terminal would show them, counted from 0. Each is cleaned only when it is needed."""

    def __init__(self, text: str, request: CutRequest) -> None:
        ended = _split(text)
        self._raw = [line.removesuffix("\n") for line in ended]
        offset = line_offset(text)  # Where the lines show their numbers, markers use those.
        total = None
        if offset:
            numbers = [number[1] for number in map(NUMBER.match, self._raw) if number]
            total = f"the {numbers[0]}-{numbers[-1]} read"
        self.ranges = LineRanges(ended, offset=offset, total=total)
        lowered = "\n".join(self._raw).lower()
        self._lowered_text = lowered
        self.lowered = lowered.split("\n")
        encoded = lowered.encode(errors="replace")
        # Lines that differ only in their numbers have one shape.
        self.shapes = encoded.translate(None, b"0123456789").split(b"\n")
        self.fields = _Fields(encoded)
        # An English stem may end in an "i" where its word has a "y".
        wanted = terms(request.query)[:MOST_PROBES]
        self.probes = [term.removesuffix("i") for term in wanted if len(term) > 2 or not term.isalpha()]
        self._drops_stamps = self._is_stamped_by_runner() and not _ABOUT_TIME.search(request.question)
        self.remark = "each line's timestamp left out" if self._drops_stamps else ""
        # A character may cost a whole token, and a line that cannot fit would be lost altogether.
        self._longest = min(_LONGEST, max(_SHORTEST, request.max_tokens // 2))
        self._cleaned: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._raw)

    def are_alike(self, one: int, other: int) -> bool:
        """Whether two lines differ only in numbers that vary freely, as a time does and a status does not."""
        return self.shapes[one] == self.shapes[other] and self.fields.values[one] == self.fields.values[other]

    def holding(self, word: str) -> list[int]:
        """The lines that contain a lower-case string."""
        if word not in self._lowered_text:
            return []
        return [number for number, line in enumerate(self.lowered) if word in line]

    def clean(self, number: int) -> str:
        """A line without its colours, a runner's timestamp, or the states that were drawn over."""
        line = self._cleaned.get(number)
        if line is None:
            line = self._raw[number]
            stamp = self._drops_stamps and _STAMP.match(line)
            if stamp:
                line = line[stamp.end() :]
            if "\x1b" in line or "^[" in line:
                line = _COLOUR.sub("", line)
            line = line.rstrip().rpartition("\r")[2]
            self._cleaned[number] = line
        return line

    def shown(self, number: int) -> str:
        """The clean line. A long one is cut to its start, its end and the rarest word that was asked about."""
        line = self.clean(number)
        if len(line) <= self._longest:
            return line
        fifth = self._longest // 5
        start = line[: 3 * fifth]
        middle = line[3 * fifth : -fifth]
        end = line[-fifth:]
        lowered = middle.lower()
        found = [term for term in self.probes if term in lowered]
        if not found:
            return f"{start}{_omission(middle)}{end}"
        place = lowered.find(min(found, key=lowered.count))
        first = max(0, place - fifth * 3 // 5)
        last = place + fifth
        return f"{start}{_omission(middle[:first])}{middle[first:last]}{_omission(middle[last:])}{end}"

    def _is_stamped_by_runner(self) -> bool:
        """A program stamps its events, whose times matter. A runner stamps all output, even blank lines."""
        sample = self._raw[:: len(self._raw) // 400 + 1]
        stamps = [stamp for stamp in map(_STAMP.match, sample) if stamp]
        if len(stamps) < len(sample) * 0.6:
            return False
        return any(stamp.string[stamp.end() :][:2].strip() in ("", "##") for stamp in stamps)


def _split(text: str) -> list[str]:
    """The lines with their ends. The states of a progress bar, which are drawn over one another, make one line."""
    pieces = split_lines(text)
    if "\r" not in text or "\n" not in text:
        return pieces
    lines = [[pieces[0]]]
    for before, piece in pairwise(pieces):
        if before.endswith("\r") and _is_drawn_over(before, piece):
            lines[-1].append(piece)
        else:
            lines.append([piece])
    return ["".join(states) for states in lines]


def _is_drawn_over(state: str, following: str) -> bool:
    """Whether a line is blank, or the next has the same label and a percentage that is no lower."""
    old = _PROGRESS.search(state)
    new = _PROGRESS.search(following)
    if not old or not new:
        return state.isspace()
    # Only the first state has a runner's timestamp before its label.
    has_same_label = state[: old.start()].strip().endswith(following[: new.start()].strip())
    return has_same_label and float(old[1]) <= float(new[1])


def _omission(text: str) -> str:
    return f"[{len(text)} characters left out]" if len(text) > 30 else text


class _Fields:
    """Compares lines field by field, to find fields with few values, such as a status or an exit code.

    Lines with the same punctuation share a layout, and the words between the punctuation are their fields.
    """

    def __init__(self, lowered: bytes) -> None:
        # Padding varies with the width of a value, so it is no part of a layout.
        self.layouts = lowered.translate(None, _WORD_BYTES + b" ").split(b"\n")
        rows = [line.split() for line in _TIME.sub(b"", lowered).translate(_ONLY_WORDS).split(b"\n")]
        tables = defaultdict(list)
        for number, row in enumerate(rows):
            tables[self.layouts[number], len(row)].append(number)

        # Two lines are alike only if these values are equal.
        self.values: list[Sequence[bytes]] = list(rows)
        # For each field that has few values, the lines that hold each value, the commonest first.
        self.holders: list[list[list[int]]] = []
        for numbers in tables.values():
            if len(numbers) >= _FEWEST_COMPARED:
                self._compare(numbers, [rows[number] for number in numbers])

    def _compare(self, numbers: list[int], rows: list[list[bytes]]) -> None:
        most = min(_MOST_VALUES, len(rows) // 3)
        columns = [column for column in zip(*rows, strict=True) if 1 < len(set(column)) <= most]
        for number, *values in zip(numbers, *columns, strict=True):
            self.values[number] = values
        for column in columns:
            by_value = defaultdict(list)
            for number, value in zip(numbers, column, strict=True):
                by_value[value].append(number)
            self.holders.append(sorted(by_value.values(), key=len, reverse=True))


def _signs(lines: _Lines) -> dict[int, Sign]:
    """What each line reports, for those that report anything, in their order."""
    suspects: set[int] = set()
    for stem in STEMS:
        suspects.update(lines.holding(stem))
    server_errors = set(lines.holding('" 5'))
    alike = defaultdict(list)
    for number in sorted(suspects | server_errors):
        # A shape ignores numbers, but a zero or a status of 5xx changes what a line reports.
        line = lines.lowered[number]
        alike[lines.shapes[number], line.count(" 0"), line.count("=0"), number in server_errors].append(number)

    found = {}
    for numbers in alike.values():
        for number in {*numbers[:_MOST_ALIKE], *numbers[-_MOST_ALIKE:]}:
            sign = sign_of(lines.clean(number))
            if sign:
                found[number] = sign
    return dict(sorted(found.items()))


def _weigh(lines: _Lines, request: CutRequest) -> dict[int, float]:
    """The worth of the lines that could be kept, by their numbers."""
    found = _signs(lines)
    has_failed = Sign.EXIT in found.values() or Sign.TOTALS in found.values()
    worths = _Worths(lines, pads=not has_failed)
    most = request.max_tokens // _TOKENS_PER_FINDING + 5
    for number, worth in _findings(lines, found, most):
        worths.raise_to(number, worth)
        if found[number] is Sign.EXIT:
            worths.stretch(range(number - 1, max(-1, number - _LEAD_UP), -1), worth * 0.7, half_at=14)
        elif found[number] is not Sign.WARNING:
            worths.surround(number, worth)

    for number, worth in _matches(lines, request, most, has_failed=has_failed):
        worths.raise_to(number, worth)
        worths.surround(number, worth / 4, only_trace=True)
        worths.complete(number, worth * 0.9)

    for number in _unusual(lines)[-most:]:
        worths.raise_to(number, 1.5)
        worths.complete(number, 1.45)

    # When the log reports a failure outright, a rare value matters less.
    for number, rarity in _rare_values(lines, most):
        worths.raise_to(number, rarity * (2 if has_failed else 8))

    last = len(lines) - 1
    reach = request.max_tokens * 5
    worths.stretch(range(len(lines)), 2.0, half_at=4, characters=reach // 4 if has_failed else reach)
    worths.stretch(range(last, -1, -1), 3.0, half_at=5, characters=reach)
    worths.raise_to(0, 9.0)
    worths.raise_to(last, 13.0)
    # The last line may only close a wrapper.
    worths.stretch(range(last - 1, max(-1, last - 3), -1), 6.0, half_at=4)
    return worths.by_line


def _findings(lines: _Lines, found: dict[int, Sign], most: int) -> list[tuple[int, float]]:
    """The best reports. A new fault beats a repeat, and a report near the exit status beats a distant one."""
    exits = [number for number, sign in found.items() if sign is Sign.EXIT]
    end = len(lines)
    # A wrapper may put the status above the output.
    if exits and exits[-1] > 2:
        end = exits[-1]
    families = defaultdict(list)
    for number in found:
        families[_PARTICULARS.sub("", lines.clean(number)[:200]).strip()].append(number)

    worths = {}
    for numbers in families.values():
        seen: Counter[bytes] = Counter()
        # The first report has the details, and the last is often in a summary.
        for place, number in enumerate(dict.fromkeys([numbers[0], numbers[-1], *numbers[:most]])):
            seen[lines.shapes[number]] += 1
            nearness = 0.5
            if number <= end:
                nearness = 0.65 + 0.35 / (1 + (end - number) / 200)
            freshness = 1 / (1 + place) ** 0.4 / seen[lines.shapes[number]]
            worths[number] = _WORTH[found[number]] * nearness * freshness
    if exits:
        worths[exits[-1]] = _WORTH[Sign.EXIT]
    return heapq.nlargest(most, worths.items(), key=lambda item: item[1])


def _matches(lines: _Lines, request: CutRequest, most: int, *, has_failed: bool) -> list[tuple[int, float]]:
    """The lines that match the request. Only those with its rarest words are ranked, as ranking all is slow."""
    rarity = shortlist(lines.probes, lines.lowered, most)
    if not rarity:
        return []
    rank = request.rank or lexical_rank
    scores = rank(request.query, [lines.shown(number) for number in rarity])
    best = max(scores)
    worths = []
    for number, score in zip(rarity, scores, strict=True):
        if score > 0:
            # When the log reports a failure, a match on a common word must not crowd it out.
            weight = min(1.0, rarity[number] * 2) ** 2 if has_failed else 0.4 + min(0.6, rarity[number] * 5)
            worths.append((number, 10 * weight * score / best))
    return worths


def _unusual(lines: _Lines) -> list[int]:
    """The first line of each rare pattern, in a log that repeats a few patterns."""
    for sorts in (lines.shapes, lines.fields.layouts):
        times = Counter(sorts)
        if len(times) <= len(lines) // 10:
            firsts = {sort: number for number, sort in reversed(list(enumerate(sorts)))}
            return sorted(number for sort, number in firsts.items() if times[sort] <= max(1, len(lines) // 100))
    return []


def _rare_values(lines: _Lines, most: int) -> list[tuple[int, float]]:
    """The lines that depart from the usual value of a field, each with how far it stands out, up to 1."""
    rarities = []
    for usual, *others in lines.fields.holders:
        size = len(usual) + sum(map(len, others))
        for holders in others:
            # A value says the most where nearly all lines agree on another, and its first example says the most.
            rarity = len(usual) / size
            examples = holders[:most] if len(holders) <= size * _RARE else holders[:1]
            rarities += [(number, rarity / place) for place, number in enumerate(examples, start=1)]
    return heapq.nlargest(most, rarities, key=lambda item: item[1])


class _Worths:
    """Gives each line the most that any reason makes it worth."""

    def __init__(self, lines: _Lines, *, pads: bool) -> None:
        """With `pads`, spare room goes to lines that differ from their neighbours only in their numbers."""
        self._lines = lines
        self._pads = pads
        self.by_line: dict[int, float] = {}

    def raise_to(self, number: int, worth: float) -> None:
        if worth > self.by_line.get(number, 0):
            self.by_line[number] = worth

    def stretch(self, numbers: Iterable[int], worth: float, *, half_at: int, characters: int = 20_000) -> None:
        """Give lines a worth that falls with distance. In a run of lines of one shape, only the first counts."""
        distance = 0
        previous = None
        before = None
        for number in numbers:
            line = self._lines.clean(number)
            shape = self._lines.shapes[number]
            characters -= min(len(line), 500) + 1
            if characters < 0:
                return
            if shape != previous:
                self.raise_to(number, worth / (1 + distance / half_at))
                distance += 1
            elif self._pads and line != before:
                self.raise_to(number, characters * 1e-9)
            previous = shape
            before = line

    def complete(self, number: int, worth: float) -> None:
        """Keep the short indented entry around a line, such as an item of YAML, since it says what the line means."""
        lines = self._lines
        depth = _indent(lines.clean(number))
        above = range(number - 1, max(-1, number - _LONGEST_ENTRY), -1)
        first = next((line for line in above if _indent(lines.clean(line)) < depth), number)
        outer_depth = _indent(lines.clean(first))
        for end in range(number + 1, first + _LONGEST_ENTRY + 1):
            if end == len(lines) or _indent(lines.clean(end)) <= outer_depth:
                for line in range(first, end):
                    self.raise_to(line, worth)
                return

    def surround(self, number: int, worth: float, *, only_trace: bool = False) -> None:
        """Keep the lines that go with a report: its trace or details below, and its name or location above."""
        lines = self._lines
        depth = _indent(lines.clean(number))
        share = 0.9
        for below in range(number + 1, min(len(lines), number + _LONGEST_TRACE)):
            line = lines.clean(below)
            if _LIBRARY_FRAME.search(line) or lines.shapes[below] == lines.shapes[below - 1]:
                share *= 0.8
            elif not line or _indent(line) > depth:
                share *= 0.97
            elif only_trace:
                return
            else:
                share *= 0.85
            if share * worth < 1.5:
                break
            self.raise_to(below, worth * share)
        if only_trace:
            return

        share = 0.85
        for above in range(number - 1, max(-1, number - 12), -1):
            line = lines.clean(above)
            if line and not _LOCATION.search(line[:300]):
                share *= 0.88 if _indent(line) > depth else 0.75
            else:
                share *= 0.92
            if share * worth < 1.5:
                break
            self.raise_to(above, worth * share)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
