"""The work log: a handover of shed history, made of its own sentences and lines and needing no model.

The room is filled in passes, each with a share of it. What one pass leaves unused goes to the later ones.

1. Lasting state, such as a to-do list, whole.
2. The user's words.
3. Where the work stands: the latest changes, and the latest results.
4. The findings and the rest of the story, by the worth of each line.
5. The set-up, paths and ids that the agent works with, as far as the other passes have not shown them.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence

from assembler.select.history.actions import actions_of
from assembler.select.history.entries import Entry
from assembler.select.history.features import chance, described
from assembler.select.history.state import lasting_calls, latest_work, replaced_states
from assembler.select.history.user_words import user_sentences
from assembler.select.history.working_set import WorkingSet
from assembler.select.history.writing import HEADING, Place, text_at, written
from assembler.select.selection import Candidate, Selection
from assembler.values.text import Count

_STATE_SHARE = 0.35
_USERS_SHARE = 0.35
_LATEST_SHARE = 0.025  # for each of the latest calls
_WORKING_SET_SHARE = 0.15
_RECORDS_SHARE = 0.5  # more for it, as far as the tools return records, whose ids the next call will need

_USER_WORTH = 0.004  # puts a lasting sentence of the user's beside the agent's best, once the user's share is spent
_ATTACHMENT_WORTH = 0.0005  # of a heading that names an image or a file, when none of its lines is chosen
_FIXED_LENGTH = 30  # characters; a short line is a better buy than a long one, but not without bound
_JOINT_TOKENS = 3


def work_log(
    entries: Sequence[Entry],
    max_tokens: int,
    count: Count,
    *,
    read_only: Mapping[str, bool],
    summarised: Collection[str] = (),
) -> str:
    """A log of the entries that are out of the request.

    A model's summary tells of the messages whose ids are in `summarised`, so of those only the user's words and the
    lasting state are logged.
    """
    passes = _Passes(entries, max_tokens, count, read_only=read_only, summarised=summarised)
    passes.keep_state()
    passes.keep_users_words()
    passes.keep_latest_work()
    passes.keep_story(leaving=passes.working_set_share)
    passes.keep_working_set()
    passes.keep_story(leaving=0)
    return passes.text()


class _Passes:
    """One selection over the lines that any pass may choose."""

    def __init__(
        self,
        entries: Sequence[Entry],
        max_tokens: int,
        count: Count,
        *,
        read_only: Mapping[str, bool],
        summarised: Collection[str],
    ) -> None:
        self._entries = entries
        self._max_tokens = max_tokens
        self._actions = actions_of(entries)
        lasting = lasting_calls(entries, read_only)
        self._states = [_places_of(entries, index) for index in lasting]
        told_elsewhere = {index for index, entry in enumerate(entries) if entry.id in summarised}
        told_elsewhere |= replaced_states(entries) - set(lasting)
        self._users = user_sentences(entries)
        self._story = {
            line.place: chance(line.features) / (len(line.text or entries[line.place.entry].heading) + _FIXED_LENGTH)
            for line in described(entries, self._actions)
            if line.place.entry not in told_elsewhere
        }
        self._working_set = WorkingSet(entries)
        self._in_use = [place for place in self._working_set.places if place.entry not in told_elsewhere]
        self._picks_covered = 0
        self.working_set_share = _WORKING_SET_SHARE + _RECORDS_SHARE * self._working_set.record_share

        worths = dict.fromkeys(self._in_use, 0.0)
        worths.update((place, 0.0) for state in self._states for place in state)
        worths.update((place, 0.0) for sentence in self._users for place in sentence.needs)
        for index, entry in enumerate(entries):
            if entry.has_attachments and not entry.in_request and index not in told_elsewhere:
                worths[Place(index, HEADING)] = _ATTACHMENT_WORTH
        worths.update(self._story)
        worths.update((sentence.place, sentence.worth * _USER_WORTH) for sentence in self._users)
        self._places = sorted(worths)
        self._indices = {place: index for index, place in enumerate(self._places)}
        needs = {sentence.place: tuple(self._at(sentence.needs)) for sentence in self._users}
        candidates = [
            Candidate(text_at(entries, place), worths[place], entries[place.entry].heading, needs.get(place, ()))
            for place in self._places
        ]
        self._selection = Selection(candidates, count, joint_tokens=_JOINT_TOKENS, avoid_repeats=True)

    def keep_state(self) -> None:
        limit = self._limit(_STATE_SHARE)
        for state in self._states:
            self._selection.take(self._at(state), limit)

    def keep_users_words(self) -> None:
        # Their rank alone decides, so a short old sentence cannot beat a long new one by the length of its heading.
        sentences = self._at(sentence.place for sentence in self._users)
        self._selection.fill(self._limit(_USERS_SHARE), among=sentences, weigh_headings=False)

    def keep_latest_work(self) -> None:
        for entry in latest_work(self._entries, self._actions):
            start = bisect_left(self._places, Place(entry, HEADING))
            end = bisect_left(self._places, Place(entry + 1, HEADING))
            lines = [index for index in range(start, end) if self._places[index] in self._story]
            if lines and self._selection.take(lines[:1], self._max_tokens):
                self._selection.fill(self._limit(_LATEST_SHARE), among=lines)

    def keep_story(self, *, leaving: float) -> None:
        self._selection.fill(int(self._max_tokens * (1 - leaving)))

    def keep_working_set(self) -> None:
        limit = self._limit(self.working_set_share)
        self._selection.fill(limit, among=self._at(self._in_use), worth=self._added_worth)

    def text(self) -> str:
        return self._selection.write(self._render, self._max_tokens)

    def _render(self, chosen: list[int]) -> str:
        return written(self._entries, [self._places[index] for index in chosen])

    def _added_worth(self, index: int) -> float:
        """What a line adds to the working set that the log already shows."""
        for pick in self._selection.picks[self._picks_covered :]:
            for place in [self._places[chosen] for chosen in pick]:
                self._working_set.cover(text_at(self._entries, place))
                self._working_set.cover(self._entries[place.entry].title)
        self._picks_covered = len(self._selection.picks)
        return self._working_set.worth(self._working_set.places[self._places[index]])

    def _limit(self, share: float) -> int:
        return min(self._max_tokens, self._selection.tokens + int(self._max_tokens * share))

    def _at(self, places: Iterable[Place]) -> list[int]:
        return [self._indices[place] for place in places]


def _places_of(entries: Sequence[Entry], index: int) -> list[Place]:
    places = [Place(index, HEADING)]
    for number, section in enumerate(entries[index].sections):
        places += [Place(index, number, line) for line in range(len(section.lines))]
    return places
