"""Finds the lines of a log that report a failure, an exit status or totals."""

from __future__ import annotations

from collections import defaultdict

from assembler.select.failures import STEMS, Sign, sign_of
from assembler.select.kinds.log.lines import Lines

_MOST_ALIKE = 3  # lines of one shape that are read, from each end of the log


def signs(lines: Lines) -> dict[int, Sign]:
    """What each line reports, for those that report anything, in their order."""
    suspects: set[int] = set()
    for stem in STEMS:
        suspects.update(lines.holding(stem))
    server_errors = set(lines.holding('" 5'))
    alike = defaultdict(list)
    for number in sorted(suspects | server_errors):
        # A shape has no numbers, but "0 failed", "exit code 0" and status 500 differ from their like by one.
        line = lines.lowered[number]
        alike[lines.shapes[number], line.count(" 0"), line.count("=0"), number in server_errors].append(number)

    found = {}
    for numbers in alike.values():
        for number in {*numbers[:_MOST_ALIKE], *numbers[-_MOST_ALIKE:]}:
            sign = sign_of(lines.clean(number))
            if sign:
                found[number] = sign
    return dict(sorted(found.items()))
