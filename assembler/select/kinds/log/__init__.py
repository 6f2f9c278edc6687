"""Logs, test output and any other output in lines, such as listings and search hits."""

from __future__ import annotations

from assembler.select.kinds.log.lines import Lines
from assembler.select.kinds.log.recognition import is_log
from assembler.select.kinds.log.worth import weigh
from assembler.select.request import CutRequest, Markers
from assembler.select.selection import Candidate, Selection

ORDER = 60

_UNWANTED = Candidate("", worth=0)
_SHORT_GAP = 30  # characters, which cost no more than the marker that would stand for them


def cut(text: str, request: CutRequest) -> str | None:
    """The failures with their traces, the lines that match the request, the start and the end."""
    if not is_log(text):
        return None
    lines = Lines(text, request)
    worths = weigh(lines, request)
    candidates = [_UNWANTED] * len(lines)
    for number, worth in worths.items():
        candidates[number] = Candidate(lines.shown(number), worth)

    total = len(lines)
    gap_tokens = request.count(f"[{lines.extents.name(total // 2, total)} left out]") + 1
    room = request.max_tokens - request.count(request.source) - request.count(lines.remark)
    selection = Selection(candidates, request.count, gap_tokens=gap_tokens).fill(room, among=worths)
    # Each part was charged for a line break and each gap for a marker, which the text does not always need.
    draft = selection.write(lambda chosen: _render(lines, chosen, request.source), request.max_tokens)
    spare = request.max_tokens - request.count(draft)
    if draft and spare > request.max_tokens // 12:
        selection.fill(selection.tokens + spare, among=worths)
        draft = selection.write(lambda chosen: _render(lines, chosen, request.source), request.max_tokens)
    return draft or None


def _render(lines: Lines, chosen: list[int], source: str) -> str:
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


def _gap(lines: Lines, gap: range, markers: Markers) -> list[str]:
    """What stands for the lines between two chosen ones."""
    if len(gap) <= 2:
        texts = [lines.shown(number) for number in gap]
        if sum(map(len, texts)) <= _SHORT_GAP:
            return texts
    words = f"{lines.extents.name(gap.start, gap.stop)} left out"
    if gap.start and len(gap) > 1 and all(lines.are_alike(number, gap.start - 1) for number in gap):
        words += f": {len(gap)} more like the line above, numbers aside"
    return [markers.note(words)]
