"""Checks that need token counts: floors, defaults, files that have no room, and a prefix too short to cache."""

from __future__ import annotations

from assembler.spec.checks.advice import prefix_entries
from assembler.spec.checks.fit import Proof
from assembler.spec.checks.sketch import sent
from assembler.spec.problems import Problems
from assembler.values.items import SHEDDABLE
from assembler.values.text import as_text


def check_floors(proof: Proof, problems: Problems) -> None:
    spec, least = proof.spec, proof.least
    # History's default floor is not the author's claim, so it is left out.
    nodes = {name: node for name in spec.tiers if (node := proof.root.find("tiers", name, "budget", "min"))}
    floors = {name: spec.tiers[name].budget.floor for name in nodes}
    if not floors:
        return
    # What a tier always holds counts toward its own floor.
    held = {
        name: sum(proof.ruler.count(sent(item)) for item in least.items.get(name, ()) if item.pinned) for name in floors
    }
    fixed = _fixed(proof)
    needed = fixed + sum(max(0, floor - held[name]) for name, floor in floors.items())
    if needed > spec.limit >= fixed:
        listed = ", ".join(f"{name} {floor:,}" for name, floor in floors.items())
        message = (
            f"The floors ({listed}) and protected content need {needed:,} tokens, and the limit is {spec.limit:,}."
        )
        fix = f"Lower the floors by {needed - spec.limit:,} tokens in all, or raise `window`."
        problems.add("floors-too-high", nodes[max(floors, key=floors.__getitem__)].location, message, fix)


def check_defaults(proof: Proof, problems: Problems) -> None:
    for name, rule in proof.spec.inputs.items():
        if rule.max_tokens and rule.default is not None:
            tokens = proof.ruler.count(as_text(rule.default))
            if tokens > rule.max_tokens:
                message = (
                    f"The default of `{name}` has {tokens:,} tokens, over its `max_tokens` of {rule.max_tokens:,}."
                )
                at = proof.root.closest("inputs", name, "default").location
                problems.add("bad-input", at, message, "Shorten the default, or raise the bound.")


def check_room(proof: Proof, problems: Problems) -> None:
    spec, fixed = proof.spec, _fixed(proof)
    for name in SHEDDABLE:
        tier = spec.tiers[name]
        room = max(0, spec.trigger - fixed, min(tier.budget.floor, spec.limit - fixed))
        room = room if tier.budget.ceiling is None else min(room, tier.budget.ceiling)
        entries = {entry.id: entry for entry in tier.entries}
        for item in proof.most.items[name]:
            entry = entries.get(item.id)
            # A skill that is named and described can be fetched, which is how large skills are meant to work.
            if not entry or item.pinned or item.cited or (entry.source == "skill" and spec.tools.fetch):
                continue
            if (tokens := proof.ruler.count(item.whole)) > room:
                message = f"{item.id} has {tokens:,} tokens, and the {name} tier never has room for more than {room:,}."
                fix = "Split it, give the tier more room, or offer it on demand with `cite: true` and `tools.fetch`."
                problems.add("never-included", entry.location, message, fix)


def check_prefix(proof: Proof, problems: Problems) -> None:
    spec, most = proof.spec, proof.most
    # History lengthens the prefix as it grows, and what an input adds is not known here.
    if not (spec.cache and spec.model.known) or spec.history or spec.tools.input:
        return
    if any(entry.uses or entry.source == "memory" for entry in prefix_entries(spec)):
        return
    items = (item for name in most.items if name not in ("task", "retrieved") for item in most.items[name])
    tokens = most.tools.tokens + sum(proof.ruler.count(sent(item)) for item in items)
    if 0 < tokens < spec.model.cache_minimum and not spec.tools.shorten:
        message = f"The stable prefix has {tokens:,} tokens, under the cache minimum of {spec.model.cache_minimum:,}."
        fix = "Move stable content into the system tier, or set `cache: false`."
        problems.add(
            "short-prefix", (proof.root.find("cache") or proof.root.closest("tiers", "system")).heading, message, fix
        )


def _fixed(proof: Proof) -> int:
    """The tokens that every request spends on protected content."""
    return proof.lower(proof.least.tokens, [hole for holes in proof.least.holes.values() for hole in holes])
