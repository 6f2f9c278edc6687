"""The fit proof: whether tiers 1 and 2 and the tools fit, whatever inputs the spec allows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

from assembler.errors import ContextOverflowError, Location
from assembler.spec.checks.bounds import Hole, Piece, Ruler
from assembler.spec.checks.sketch import Sketch, sent, sketch
from assembler.spec.loading.nodes import Node
from assembler.spec.problems import Problems
from assembler.values.items import PROTECTED, SHEDDABLE
from assembler.values.spec import Spec


class Fit(NamedTuple):
    verdict: Literal["fits", "never-fits", "may-overflow", "unprovable"]
    message: str
    limit: int
    most: int | None = None  # the tokens that the proof covers, at their largest
    headroom: int | None = None
    inputs: tuple[str, ...] = ()  # to blame


class _Claim(NamedTuple):
    """One bound that protected content must keep to."""

    what: str
    tiers: tuple[str, ...]
    tokens: int  # with stand-ins for the holes
    holes: list[Hole]
    available: int
    key: tuple[str, ...]  # where the spec sets the bound
    remedy: str


class Proof:
    def __init__(self, spec: Spec, root: Node, pieces: Mapping[str, list[Piece]], ruler: Ruler) -> None:
        self.spec, self.root, self.pieces, self.ruler = spec, root, pieces, ruler
        self.least = sketch(spec, pieces, fullest=False)

    @cached_property
    def most(self) -> Sketch:
        spec = self.spec
        varies = any(entry.when for tier in spec.tiers.values() for entry in tier.entries)
        is_same = not (varies or spec.tools.input or any(self.least.holes.values()))
        return self.least if is_same else sketch(spec, self.pieces, fullest=True)

    def lower(self, tokens: int, holes: list[Hole]) -> int:
        """What a sketch's size comes to with its holes empty."""
        return max(0, tokens - len(holes) * (2 * self.ruler.seam + 2))

    def refute(self, problems: Problems) -> ContextOverflowError | None:
        """Reports each bound that no input could keep to, and returns the overflow for the first."""
        first = None
        for claim in self._claims(self.least):
            if (needed := self.lower(claim.tokens, claim.holes)) <= claim.available:
                continue
            parts = self._parts(self.least, claim)
            scope = claim.tiers[0] if len(claim.tiers) == 1 else "request"
            overflow = ContextOverflowError(claim.what, needed, claim.available, parts, claim.remedy, scope=scope)
            largest = ", ".join(f"{name} ({tokens:,})" for name, tokens in overflow.largest[:3])
            message = f"{claim.what} can never fit: it needs {needed:,} tokens, and {claim.available:,} are available."
            fix = f"{claim.remedy} Largest parts: {largest}." if largest else claim.remedy
            at = self._place(overflow.largest[0][0] if largest else "", claim)
            problems.add("never-fits", at, message, fix, self._bound(claim))
            first = first or overflow
        return first

    def verdict(self, problems: Problems) -> Fit:
        """The verdict on a spec that `refute` found nothing in."""
        spec, claims = self.spec, list(self._claims(self.most))
        for claim in claims:
            if (needed := self._upper(claim)) > claim.available:
                return self._overflow(claim, needed, problems)
        holes = [hole for hole in claims[-1].holes if hole.tokens is None]
        if spec.tools.input and spec.tools.ceiling is None:
            holes.append(Hole(spec.tools.input, None, f"the tools in `{spec.tools.input}` have no `tools.budget`"))
        if holes:
            reasons = "; ".join(dict.fromkeys(hole.reason for hole in holes))
            names = tuple(dict.fromkeys(hole.input for hole in holes if hole.input))
            return Fit("unprovable", f"The fit is not provable: {reasons}.", spec.limit, inputs=names)
        most = self._upper(claims[-1])
        covered = "Tiers 1-2 and the tools" if self.most.tools.tokens else "Tiers 1-2"
        message = f"{covered} always fit: at most {most:,} of {spec.limit:,} tokens. Headroom: {spec.limit - most:,}"
        message += f", for {' and '.join(rest)}." if (rest := self._beyond()) else "."
        return Fit("fits", message, spec.limit, most, spec.limit - most)

    def _beyond(self) -> list[str]:
        """What else is protected, and has no bound in the spec."""
        entries = [entry for name in SHEDDABLE for entry in self.spec.tiers[name].entries]
        may_pin = any(entry.source == "input" or (entry.pin and entry.id not in self.pieces) for entry in entries)
        return ["the latest messages"] * bool(self.spec.history) + ["anything pinned at run time"] * may_pin

    def _overflow(self, claim: _Claim, needed: int, problems: Problems) -> Fit:
        sizes: Counter[str] = Counter()
        for hole in claim.holes:
            sizes[hole.input] += hole.tokens or 0
        names = tuple(name for name, size in sizes.most_common() if name and size)
        message = f"{claim.what} can overflow: up to {needed:,} tokens, and {claim.available:,} are available."
        if names:
            message += f" The input `{names[0]}` accounts for {sizes[names[0]]:,}."
            fix = f"Tighten the bound on `{names[0]}`, or make room for {needed - claim.available:,} more tokens."
            at = self.root.closest("inputs", names[0], "max_tokens").heading
        else:
            fix, at = (
                claim.remedy,
                self._place(max(self._parts(self.most, claim), key=lambda p: p[1], default=("",))[0], claim),
            )
        problems.add("may-overflow", at, message, fix, self._bound(claim))
        return Fit("may-overflow", message, self.spec.limit, inputs=names)

    def _upper(self, claim: _Claim) -> int:
        tier = self.spec.tiers.get(claim.tiers[0]) if len(claim.tiers) == 1 else None
        if (
            tier
            and [(e.source, e.each) for e in tier.entries] == [("input", None)]
            and len(self.most.items[claim.tiers[0]]) == 1
        ):
            return claim.holes[0].tokens or 0  # one input, joined to nothing
        return claim.tokens + self.ruler.weigh(claim.holes)

    def _claims(self, sketch: Sketch) -> Iterator[_Claim]:
        spec = self.spec
        for name in PROTECTED:
            if (ceiling := spec.tiers[name].budget.ceiling) is not None:
                remedy = "Shorten it, raise its budget, or move a part to a tier that may be shed."
                key = "tiers", name, "budget"
                yield _Claim(f"The {name} tier", (name,), sketch.tiers[name], sketch.holes[name], ceiling, key, remedy)
        if spec.tools.ceiling is not None:
            remedy = "Use fewer tools, or raise `tools.budget`" + (
                "." if spec.tools.shorten else ", or set `shorten: true`."
            )
            yield _Claim(
                "The tool list", ("tools",), sketch.tools.tokens, [], spec.tools.ceiling, ("tools", "budget"), remedy
            )
        holes = [hole for name in PROTECTED for hole in sketch.holes[name]]
        remedy = "Shorten it, raise `window`, or lower `reserve_output`."
        yield _Claim(
            "Protected content", (*sketch.items, "tools"), sketch.tokens, holes, spec.limit, ("window",), remedy
        )

    def _parts(self, sketch: Sketch, claim: _Claim) -> list[tuple[str, int]]:
        if claim.tiers == ("tools",):
            return [(name, size) for name, _, size in sketch.tools.parts]
        items = (item for name in claim.tiers for item in sketch.items.get(name, ()) if item.pinned)
        tools = [("tools", sketch.tools.tokens)] if "tools" in claim.tiers and sketch.tools.tokens else []
        return [*((item.id, self.ruler.count(sent(item))) for item in items), *tools]

    def _place(self, part: str, claim: _Claim) -> Location:
        if claim.tiers == ("tools",) or part == "tools":
            return self.root.closest("tools", "file").location
        places = (entry.location for tier in self.spec.tiers.values() for entry in tier.entries if entry.id == part)
        return next(places, None) or self.root.closest("tiers", *part.split(".")).heading  # such as system.constraints

    def _bound(self, claim: _Claim) -> Location | None:
        node = self.root.find(*claim.key)
        return node.heading if node else None
