"""Chooses a form for each move, by kind and then by age, and writes the log."""

from __future__ import annotations

import heapq
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile

from assembler.history.work_log.exchanges import Exchange
from assembler.history.work_log.moves import MoveKind
from assembler.history.work_log.quotes import clipped
from assembler.history.work_log.story import Story
from assembler.history.work_log.tool_uses import Change, ToDo, ToDos, ToolUse
from assembler.select.ranking import lexical_rank
from assembler.values.text import Count

_ENTRY_TOKENS = 2  # for a message's number and a line break
_MOST_MISFITS = 50  # forms in a row that do not fit, before we take the room to be full
_LIST_SHARE = 0.3  # of the room, at the most
_FILES_SHARE = 0.08
_LONGEST_ITEM = 240  # bytes
_FOCUS = 14  # ranks, for the move that best matches the focus
_BRIEF = 2  # ranks, for the user's first message, which usually states the goal
_BRIEFS = (MoveKind.REQUEST, MoveKind.COMMITMENT, MoveKind.STATEMENT)  # and not a chat's greeting
_FOLDER = re.compile(r"(?<![\w:/.])(?:/[\w.@-]+){2,}(?=/)")
_FOLDER_MARK = "…/"
_SHARED_BY = 0.8  # of the paths
_SHORTEST_FOLDER = 16  # characters
_CALLS_SAMPLED = 200


def work_log(story: Story, max_tokens: int, count: Count, *, framed: Callable[[str], str], focus: str = "") -> str:
    """The text that `framed` makes of the log, within a size if it can be. `focus` favours the moves that match it."""
    writer = _Writer(story, max_tokens - count(framed("…")), count)
    picks = _chosen(story, writer, _ages(story, focus))
    while True:
        text = framed(writer.write({index: size for pick in picks for index, size in pick.items()}))
        excess = count(text) - max_tokens
        if excess <= 0:
            return text
        if not picks:
            return framed("")
        # The sum of the entries is only an estimate, so the last picks go until the whole fits.
        while picks and excess > 0:
            excess -= sum([writer.tokens(index, size) for index, size in picks.pop().items()]) // 2 + 1


def _ages(story: Story, focus: str) -> list[float]:
    ages = list(story.ages)
    first = next((index for index, kind in enumerate(story.kinds) if kind in _BRIEFS), None)
    if first is not None:
        ages[first] = -_BRIEF if first == 0 else 0
    if focus:
        scores = lexical_rank(focus, [move.form(move.kind.forms[-1].size) for move in story.moves])
        best = max(scores, default=0) or 1
        ages = [age - _FOCUS * score / best for age, score in zip(ages, scores, strict=True)]
    return ages


def _chosen(story: Story, writer: _Writer, ages: Sequence[float]) -> list[dict[int, int]]:
    """The size of the form for each move that stays, in the order of choosing."""
    kinds = story.kinds
    queue = [
        (kind.forms[0].rank + ages[index], -index, 0)
        for index, kind in enumerate(kinds)
        if story.stands_alone(index) and (index not in story.staying or kind is MoveKind.REQUEST)
    ]
    heapq.heapify(queue)
    room = writer.room
    sizes: dict[int, int] = {}
    picks = []
    full: set[tuple[MoveKind, str]] = set()
    misfits = 0
    while queue and misfits < _MOST_MISFITS:
        _, negated, level = heapq.heappop(queue)
        index = -negated
        forms = kinds[index].forms
        like = kinds[index], story.moves[index].like
        if index not in sizes and like in full:
            continue

        wanted = {other: kinds[other].forms[0].size for other in story.with_needs(index) if other not in sizes}
        wanted[index] = forms[level].size
        tokens = sum([writer.tokens(other, size) for other, size in wanted.items()])
        if index in sizes:
            tokens -= writer.tokens(index, sizes[index])
        if tokens > room:
            misfits += 1
            if index not in sizes:
                # An older move must not stay in place of a later one like it, which may have undone it.
                full.add(like)
            continue

        misfits = 0
        room -= tokens
        sizes |= wanted
        picks.append(wanted)
        if level + 1 < len(forms):
            heapq.heappush(queue, (forms[level + 1].rank + ages[index], negated, level + 1))
    return picks


class _Writer:
    """Writes chosen moves, between the folder that their paths share and where the work stands."""

    def __init__(self, story: Story, max_tokens: int, count: Count) -> None:
        self._story = story
        self._count = count
        actions = list(story.tool_uses.values())
        self._folder = _shared_folder(actions[-_CALLS_SAMPLED:])
        self._in_folder = re.compile(rf"(?<![\w/.]){re.escape(self._folder)}(?:/|(?![\w.@-]))")
        self._opening = f"Paths: {_FOLDER_MARK} is {self._folder}/" if self._folder else ""
        # If commands only ever move into one folder, that is said once.
        entered = [folder for action in actions for folder in action.folders]
        self._cd = f"$ cd {entered[0]} && " if len(entered) > 2 and len(set(entered)) == 1 else ""
        if self._cd:
            self._opening = f"{self._opening}\nCommands ran in {entered[0]}".lstrip()
        self._file_names: dict[str, str] = {}  # for the paths that the closing gives in full
        self._closing = [
            self._files(actions, int(max_tokens * _FILES_SHARE)),
            self._list(int(max_tokens * _LIST_SHARE)),
        ]
        self.room = max_tokens - count("\n".join([self._opening, *self._closing]))

    def tokens(self, index: int, size: int) -> int:
        entry = self._entry(index, size)
        return self._count(entry) + _ENTRY_TOKENS if entry else 0

    def write(self, sizes: Mapping[int, int]) -> str:
        story = self._story
        last_shed = max(sizes.keys() - story.staying, default=-1)
        lines = []
        position = None
        unquoted = 0
        for index, move in enumerate(story.moves):
            entry = self._entry(index, sizes[index]) if index in sizes and index <= last_shed else ""
            if not entry:
                is_users = story.kinds[index] is MoveKind.REQUEST or isinstance(move, Exchange)
                unquoted += is_users and index not in story.staying
                continue
            if unquoted:
                lines.append(_unquoted(unquoted))
                unquoted = 0
            number = "" if move.position == position else f"{move.position} "
            position = move.position
            lines.append(f"{number}{entry}{self._earlier_runs(index, sizes)}")
        body = "\n".join(filter(None, [*lines, _unquoted(unquoted), *self._closing]))
        return f"{self._opening}\n{body}" if self._opening and body else body

    def _entry(self, index: int, size: int) -> str:
        move = self._story.moves[index]
        if index in self._story.staying:
            return "user: [whole, below]" if self._story.kinds[index] is MoveKind.REQUEST else ""
        entry = move.form(size)
        if self._cd and entry.startswith(self._cd):
            entry = f"$ {entry.removeprefix(self._cd)}"
        if isinstance(move, Change) and move.like in self._file_names:
            entry = entry.replace(move.like, self._file_names[move.like], 1)
        return self._shortened(entry)

    def _shortened(self, text: str) -> str:
        return self._in_folder.sub(_FOLDER_MARK, text) if self._folder and self._folder in text else text

    def _earlier_runs(self, index: int, sizes: Mapping[int, int]) -> str:
        """A call never stands for the like ones before it, which may have failed or had effects of their own."""
        move = self._story.moves[index]
        if not isinstance(move, ToolUse):
            return ""
        series = self._story.series[move.series]
        before = (series[place] for place in reversed(range(bisect_left(series, index))))
        hidden = list(takewhile(lambda earlier: earlier not in sizes, before))
        failed = sum([self._story.tool_uses[earlier].has_errors for earlier in hidden])
        if not hidden or (move.only_looks and not failed):
            return ""
        failures = f", {failed} with errors" if failed else ""
        return f" [after {len(hidden)} earlier call{'s' * (len(hidden) > 1)}{failures}]"

    def _files(self, actions: Sequence[ToolUse], max_tokens: int) -> str:
        paths = list(dict.fromkeys([path for action in reversed(actions) for path in action.paths]))
        named = []
        names = Counter([path.rpartition("/")[2] for path in paths])
        for path in paths:
            max_tokens -= self._count(self._shortened(path)) + 1
            if max_tokens < 0:
                break
            named.append(self._shortened(path))
            name = path.rpartition("/")[2]
            if names[name] == 1:
                self._file_names[path] = name
        if not named:
            return ""
        more = f" and {len(paths) - len(named)} more" if len(named) < len(paths) else ""
        return f"Files changed, latest first: {', '.join(named)}{more}"

    def _list(self, max_tokens: int) -> str:
        """The agent's own list as it last stood, unless the request still shows that."""
        story = self._story
        items: dict[str, ToDo] = {}
        latest = None
        for index, move in enumerate(story.moves):
            if isinstance(move, ToDos):
                latest = move
                if move.is_whole:
                    items = {} if index in story.staying else dict(move.items)
                    continue
                for key, item in move.items.items():
                    old = items.get(key, ToDo("", key))
                    items[key] = ToDo(item.status or old.status, f"{key} {item.text}" if item.text else old.text)
        if latest is None or not items:
            return ""
        lines = [f"The assistant's own list, as of message {latest.position}:"]
        for item in items.values():
            line = f" {clipped(f'[{item.status}] {item.text}', _LONGEST_ITEM)}"
            max_tokens -= self._count(line) + 1
            if max_tokens < 0:
                return "\n".join([*lines, f" and {len(items) + 1 - len(lines)} more"])
            lines.append(line)
        return "\n".join(lines)


def _unquoted(messages: int) -> str:
    """A reader must know when the user said more, since any of it may have overridden what is shown."""
    if not messages:
        return ""
    return f"[{messages} user message{'s' * (messages > 1)} left out]"


def _shared_folder(actions: Sequence[ToolUse]) -> str:
    """The deepest folder that holds most of the paths in some calls, if it is long enough to be worth a name."""
    folders = [folder for action in actions for folder in _FOLDER.findall(action.result.call.arguments[:400])]
    holders: Counter[str] = Counter()
    for folder, uses in Counter(folders).items():
        while len(folder) >= _SHORTEST_FOLDER:
            holders[folder] += uses
            folder = folder.rpartition("/")[0]
    shared = [folder for folder, uses in holders.items() if uses >= max(3, _SHARED_BY * len(folders))]
    return max(shared, key=len, default="")
