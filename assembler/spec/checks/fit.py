"""The fit proof: whether tiers 1 and 2 and the tools fit, whatever inputs the spec allows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Literal, NamedTuple

from assembler.caches import cached_property
from assembler.errors import ContextOverflowError, Location
from assembler.spec.checks.bounds import BoundCounter, Placeholder, Segment, unbounded_in
from assembler.spec.checks.samples import SampleRequest, request_text, sample_request
from assembler.spec.loading.nodes import Node
from assembler.spec.problems import Problems
from assembler.values.items import PROTECTED, SHEDDABLE, TIERS
from assembler.values.spec import Entry, Spec

_FILLER_TOKENS = 2  # the most that a sample spends on one placeholder
_FILES_NAMED = 10


class Fit(NamedTuple):
    """The verdict on a spec. `validate --json` prints these fields by name."""

    verdict: Literal["fits", "never-fits", "may-overflow", "unprovable"]
    message: str
    limit: int
    most: int | None = None  # the tokens that the proof covers, at their largest
    headroom: int | None = None
    inputs: tuple[str, ...] = ()  # to blame


class _Constraint(NamedTuple):
    """One limit that protected content must keep to, and what a sample spends against it."""

    subject: str  # as a message names it
    scope: str  # "request", "tools", or the name of a tier
    tokens: int  # with filler for the placeholders
    placeholders: list[Placeholder]
    available: int
    key_path: tuple[str, ...]  # where the spec sets the limit
    remedy: str


class FitProof:
    """Holds the smallest and the largest request that a spec allows against each of its limits."""

    def __init__(self, spec: Spec, root: Node, segments: Mapping[str, list[Segment]], counter: BoundCounter) -> None:
        self.spec = spec
        self.root = root
        self.segments = segments
        self.counter = counter
        self.smallest = sample_request(spec, segments, largest=False)

    @cached_property
    def largest(self) -> SampleRequest:
        """The sample in which every `when` is true."""
        has_conditions = any(entry.when for entry in self._entries())
        if has_conditions or self.spec.tools.input or self.smallest.all_placeholders():
            return sample_request(self.spec, self.segments, largest=True)
        return self.smallest

    @property
    def fixed_tokens(self) -> int:
        """The tokens that every request spends on protected content."""
        return self._lower_bound(self._window_constraint(self.smallest))

    def check_smallest(self, problems: Problems) -> ContextOverflowError | None:
        """Report each limit that no input could keep to, and return the overflow for the first."""
        first = None
        for constraint in self._constraints(self.smallest):
            needed = self._lower_bound(constraint)
            if needed > constraint.available:
                overflow = self._report_never_fits(constraint, needed, problems)
                if first is None:
                    first = overflow
        return first

    def verdict(self, problems: Problems) -> Fit:
        """The verdict on a spec whose smallest request fits."""
        for constraint in self._constraints(self.largest):
            needed = self._upper_bound(constraint)
            if needed > constraint.available:
                return self._report_may_overflow(constraint, needed, problems)
        unbounded = self._unbounded()
        if not unbounded:
            return self._fits()
        reasons = "; ".join(dict.fromkeys(placeholder.reason for placeholder in unbounded))
        inputs = tuple(dict.fromkeys(placeholder.input for placeholder in unbounded if placeholder.input))
        return Fit("unprovable", f"The fit is not provable: {reasons}.", self.spec.limit, inputs=inputs)

    def _unbounded(self) -> list[Placeholder]:
        unbounded = unbounded_in(self.largest.all_placeholders())
        tools = self.spec.tools
        if tools.input and tools.ceiling is None:
            reason = f"the tools in `{tools.input}` have no `tools.budget`"
            unbounded.append(Placeholder(tools.input, max_tokens=None, reason=reason))
        return unbounded

    def _fits(self) -> Fit:
        limit = self.spec.limit
        max_tokens = self._upper_bound(self._window_constraint(self.largest))
        headroom = limit - max_tokens
        covered = "Tiers 1-2"
        if self.largest.tools.tokens:
            covered += " and the tools"
        message = f"{covered} always fit: at most {max_tokens:,} of {limit:,} tokens. Headroom: {headroom:,}"
        uncovered = self._uncovered()
        if uncovered:
            message += f", for {' and '.join(uncovered)}"
        message += "."
        files = {name for placeholder in self.largest.all_placeholders() for name in placeholder.files}
        if files:
            message += f" Files that inputs can choose: {len(files):,}, all counted as they are now."
        return Fit(verdict="fits", message=message, limit=limit, most=max_tokens, headroom=headroom)

    def _uncovered(self) -> list[str]:
        """What else is protected, and has no bound in the spec."""
        uncovered = []
        if self.spec.history:
            uncovered.append("the latest messages")
        entries = self._entries(SHEDDABLE)
        has_inputs = any(entry.source == "input" for entry in entries)
        has_unmeasured_pins = any(entry.pin and entry.id not in self.segments for entry in entries)
        if has_inputs or has_unmeasured_pins:
            uncovered.append("anything pinned at run time")
        return uncovered

    def _report_never_fits(self, constraint: _Constraint, needed: int, problems: Problems) -> ContextOverflowError:
        available = constraint.available
        overflow = ContextOverflowError(
            what=constraint.subject,
            scope=constraint.scope,
            needed=needed,
            available=available,
            parts=self._part_sizes(self.smallest, constraint),
            remedy=constraint.remedy,
        )
        message = f"{constraint.subject} can never fit: it needs {needed:,} tokens, and {available:,} are available."
        fix = constraint.remedy
        if overflow.largest:
            listed = ", ".join(f"{name} ({tokens:,})" for name, tokens in overflow.largest[:3])
            fix += f" Largest parts: {listed}."
        location = self._locate_largest_part(self.smallest, constraint)
        problems.add("never-fits", location, message, fix, related=self._locate_limit(constraint))
        return overflow

    def _report_may_overflow(self, constraint: _Constraint, needed: int, problems: Problems) -> Fit:
        sizes: Counter[str] = Counter()
        for placeholder in constraint.placeholders:
            sizes[placeholder.input] += placeholder.max_tokens or 0
        inputs = tuple(name for name, size in sizes.most_common() if name and size)
        available = constraint.available
        message = f"{constraint.subject} can overflow: up to {needed:,} tokens, and {available:,} are available."
        excess = needed - available
        largest_part = max(constraint.placeholders, key=lambda part: part.max_tokens or 0, default=None)
        if largest_part and largest_part.location:
            message += f" It can with {_files_over(largest_part.files, excess)}."
            fix = f"Shorten what `{largest_part.input}` chooses, or make room for {excess:,} more tokens."
            location = largest_part.location
        elif inputs:
            largest = inputs[0]
            message += f" The input `{largest}` accounts for {sizes[largest]:,}."
            fix = f"Tighten the bound on `{largest}`, or make room for {excess:,} more tokens."
            location = self.root.closest("inputs", largest, "max_tokens").heading
        else:
            fix = constraint.remedy
            location = self._locate_largest_part(self.largest, constraint)
        problems.add("may-overflow", location, message, fix, related=self._locate_limit(constraint))
        return Fit("may-overflow", message, self.spec.limit, inputs=inputs)

    def _lower_bound(self, constraint: _Constraint) -> int:
        """The tokens spent when every placeholder is empty."""
        per_placeholder = 2 * self.counter.join_margin + _FILLER_TOKENS
        return max(0, constraint.tokens - len(constraint.placeholders) * per_placeholder)

    def _upper_bound(self, constraint: _Constraint) -> int:
        """The tokens spent when every placeholder is full."""
        if self._is_lone_input(constraint):
            return constraint.placeholders[0].max_tokens or 0
        return constraint.tokens + self.counter.upper_bound(constraint.placeholders)

    def _is_lone_input(self, constraint: _Constraint) -> bool:
        """Whether it covers one input that is joined to nothing, and so needs no margin."""
        name = constraint.scope
        if name not in PROTECTED:
            return False
        entries = self.spec.tiers[name].entries
        if len(entries) != 1 or len(self.largest.items[name]) != 1:
            return False
        return entries[0].source == "input" and entries[0].each is None and not entries[0].heading

    def _constraints(self, sample: SampleRequest) -> list[_Constraint]:
        constraints = []
        for name in PROTECTED:
            ceiling = self.spec.tiers[name].budget.ceiling
            if ceiling is not None:
                constraints.append(self._tier_constraint(sample, name, ceiling))
        if self.spec.tools.ceiling is not None:
            constraints.append(self._tools_constraint(sample, self.spec.tools.ceiling))
        constraints.append(self._window_constraint(sample))
        return constraints

    def _tier_constraint(self, sample: SampleRequest, name: str, ceiling: int) -> _Constraint:
        return _Constraint(
            subject=f"The {name} tier",
            scope=name,
            tokens=sample.tier_tokens[name],
            placeholders=sample.placeholders[name],
            available=ceiling,
            key_path=("tiers", name, "budget"),
            remedy="Shorten it, raise its budget, or move a part to a tier that may be shed.",
        )

    def _tools_constraint(self, sample: SampleRequest, ceiling: int) -> _Constraint:
        remedy = "Use fewer tools, or raise `tools.budget`"
        if not self.spec.tools.shorten:
            remedy += ", or set `shorten: true`"
        return _Constraint(
            subject="The tool list",
            scope="tools",
            tokens=sample.tools.tokens,
            placeholders=[],
            available=ceiling,
            key_path=("tools", "budget"),
            remedy=f"{remedy}.",
        )

    def _window_constraint(self, sample: SampleRequest) -> _Constraint:
        return _Constraint(
            subject="Protected content",
            scope="request",
            tokens=sample.tokens,
            placeholders=sample.all_placeholders(),
            available=self.spec.limit,
            key_path=("window",),
            remedy="Shorten it, raise `window`, or lower `reserve_output`.",
        )

    def _part_sizes(self, sample: SampleRequest, constraint: _Constraint) -> list[tuple[str, int]]:
        """The id and the tokens of each thing that counts against a constraint."""
        if constraint.scope == "tools":
            return [(tool.name, tool.tokens) for tool in sample.tools.parts]
        sizes = []
        for name, items in sample.items.items():
            if constraint.scope in (name, "request"):
                sizes += [(item.id, self.counter.count(request_text(item))) for item in items if item.pinned]
        if constraint.scope == "request" and sample.tools.tokens:
            sizes.append(("tools", sample.tools.tokens))
        return sizes

    def _locate_largest_part(self, sample: SampleRequest, constraint: _Constraint) -> Location:
        part_id, _ = max(self._part_sizes(sample, constraint), key=lambda part: part[1], default=("", 0))
        if constraint.scope == "tools" or part_id == "tools":
            return self.root.closest("tools", "file").location
        for entry in self._entries():
            if entry.id == part_id:
                return entry.location
        # The id of a list of rules is its key path, such as system.constraints.
        return self.root.closest("tiers", *part_id.split(".")).heading

    def _locate_limit(self, constraint: _Constraint) -> Location | None:
        node = self.root.find(*constraint.key_path)
        if node is None:
            return None
        return node.heading

    def _entries(self, tiers: tuple[str, ...] = TIERS) -> list[Entry]:
        return [entry for name in tiers for entry in self.spec.tiers[name].entries]


def _files_over(sizes: Mapping[str, int], excess: int) -> str:
    """The files that are too large, where the largest is over by `excess`."""
    room = max(sizes.values()) - excess
    over = [f"{name} ({tokens:,})" for name, tokens in Counter(sizes).most_common() if tokens > room]
    listed = ", ".join(over[:_FILES_NAMED])
    if len(over) > _FILES_NAMED:
        listed += f" and {len(over) - _FILES_NAMED:,} more"
    return listed
