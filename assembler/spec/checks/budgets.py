"""Checks that need token counts: floors, defaults, files that have no room, and a prefix too short to cache."""

from __future__ import annotations

from assembler.spec.checks.advice import prefix_entries
from assembler.spec.checks.fit import FitProof
from assembler.spec.checks.samples import request_text
from assembler.spec.problems import Problems
from assembler.values.items import SHEDDABLE
from assembler.values.text import as_text


def check_floors(proof: FitProof, problems: Problems) -> None:
    """Report floors that cannot all be met beside the protected content."""
    spec = proof.spec
    # History's default floor is not the author's claim, so only the floors that are written count.
    floors = {}
    for name, tier in spec.tiers.items():
        if proof.root.find("tiers", name, "budget", "min"):
            floors[name] = tier.budget.floor
    if not floors or proof.fixed_tokens > spec.limit:
        return

    needed = proof.fixed_tokens
    for name, floor in floors.items():
        # What a tier always holds counts toward its own floor.
        pinned = [item for item in proof.smallest.items.get(name, ()) if item.pinned]
        held = sum(proof.counter.count(request_text(item)) for item in pinned)
        needed += max(0, floor - held)
    if needed <= spec.limit:
        return

    listed = ", ".join(f"{name} {floor:,}" for name, floor in floors.items())
    message = f"The floors ({listed}) and protected content need {needed:,} tokens, and the limit is {spec.limit:,}."
    fix = f"Lower the floors by {needed - spec.limit:,} tokens in all, or raise `window`."
    highest = max(floors, key=lambda name: floors[name])
    problems.add("floors-too-high", proof.root.closest("tiers", highest, "budget", "min").location, message, fix)


def check_defaults(proof: FitProof, problems: Problems) -> None:
    """Report each input whose default is over its own bound."""
    for name, declared in proof.spec.inputs.items():
        max_tokens = declared.max_tokens
        if not max_tokens or declared.default is None:
            continue
        tokens = proof.counter.count(as_text(declared.default))
        if tokens > max_tokens:
            message = f"The default of `{name}` has {tokens:,} tokens, over its `max_tokens` of {max_tokens:,}."
            location = proof.root.closest("inputs", name, "default").location
            problems.add("bad-input", location, message, "Shorten the default, or raise the bound.")


def check_room(proof: FitProof, problems: Problems) -> None:
    """Warn of each entry that is larger than its tier can ever be."""
    for name in SHEDDABLE:
        room = _max_room(proof, name)
        entries = {entry.id: entry for entry in proof.spec.tiers[name].entries}
        for item in proof.largest.items[name]:
            entry = entries.get(item.id)
            if entry is None or item.pinned or item.cited:
                continue
            # A skill that is named and described can be fetched, which is how large skills are meant to work.
            if entry.source == "skill" and proof.spec.tools.fetch:
                continue
            tokens = proof.counter.count(item.whole)
            if tokens > room:
                message = f"{item.id} has {tokens:,} tokens, and the {name} tier never has room for more than {room:,}."
                fix = "Split it, give the tier more room, or offer it on demand with `cite: true` and `tools.fetch`."
                problems.add("never-included", entry.location, message, fix)


def _max_room(proof: FitProof, tier: str) -> int:
    spec = proof.spec
    budget = spec.tiers[tier].budget
    under_trigger = spec.trigger - proof.fixed_tokens
    guaranteed = min(budget.floor, spec.limit - proof.fixed_tokens)
    room = max(0, under_trigger, guaranteed)
    if budget.ceiling is None:
        return room
    return min(room, budget.ceiling)


def check_prefix(proof: FitProof, problems: Problems) -> None:
    """Warn when the stable prefix is too short for the provider to cache."""
    spec = proof.spec
    if not spec.cache or not spec.model.known:
        return
    # History lengthens the prefix as it grows, and the size of inputs and of shortened tools is not known here.
    if spec.history or spec.tools.input or spec.tools.shorten:
        return
    if any(entry.uses or entry.source == "memory" for entry in prefix_entries(spec)):
        return

    tokens = proof.largest.tools.tokens
    for name, items in proof.largest.items.items():
        if name not in ("task", "retrieved"):
            tokens += sum(proof.counter.count(request_text(item)) for item in items)
    if 0 < tokens < spec.model.cache_minimum:
        message = f"The stable prefix has {tokens:,} tokens, under the cache minimum of {spec.model.cache_minimum:,}."
        fix = "Move stable content into the system tier, or set `cache: false`."
        node = proof.root.find("cache")
        if node is None:
            node = proof.root.closest("tiers", "system")
        problems.add("short-prefix", node.heading, message, fix)
