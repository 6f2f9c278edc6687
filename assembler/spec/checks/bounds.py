"""Works out, without any inputs, the most that an entry can come to.

Whatever is not understood has no bound, so a proof never rests on a guess.
"""

from __future__ import annotations

from collections.abc import Mapping

from assembler.sources.templates import render
from assembler.spec.checks.segments import BoundCounter, Placeholder, Segment
from assembler.spec.checks.variables import Scope, Variable
from assembler.values.spec import Entry, Spec
from assembler.values.text import SEPARATOR


def entry_segments(entry: Entry, spec: Spec, counter: BoundCounter) -> list[Segment]:
    """The entry's content, whatever its `when` says. Raises TemplateError if a template with no inputs fails."""
    if entry.source == "path":
        reason = f"no file is known yet for `{entry.value}`"
        return [Placeholder(min(entry.uses, default=""), max_tokens=None, reason=reason)]
    if entry.source not in ("template", "input"):
        return [entry.value]
    if entry.source == "template" and not entry.uses:
        return [render(entry.value, {})]

    scope = {}
    for name, declared in spec.inputs.items():
        scope[name] = Variable(input=name, label=name, schema=declared.schema or {}, max_tokens=declared.max_tokens)
    if entry.source == "template":
        return _template_segments(entry.value, scope, counter)

    variable = scope[entry.value]
    if entry.heading and variable.max_tokens is None and "maxItems" in variable.schema:
        rule = variable.element(f"{entry.value}[]").printed(counter)
        return variable.looped([rule, "\n- "], counter)
    if entry.each is None:
        return [variable.printed(counter)]
    scope["item"] = variable.element("item")
    body = _template_segments(entry.each, scope, counter)
    return variable.looped([*body, SEPARATOR], counter)


def largest_file(entry: Entry, texts: Mapping[str, str], counter: BoundCounter) -> Placeholder:
    """The placeholder for whichever of these files an input chooses."""
    sizes = {name: counter.count(text) for name, text in texts.items()}
    return Placeholder(
        min(entry.uses, default=""), max_tokens=max(sizes.values()), files=sizes, location=entry.location
    )


def _template_segments(source: str, scope: Scope, counter: BoundCounter) -> list[Segment]:
    # Jinja is slow to import, so only a spec that has a template pays for it.
    from assembler.spec.checks.template_bounds import template_segments

    return template_segments(source, scope, counter)
