"""Compiles a spec: loads it, runs every check, and keeps the result until the spec or one of its files changes."""

from __future__ import annotations

import json
import os
import weakref
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from operator import attrgetter
from typing import Any, NamedTuple

from assembler.caches import Cache, estimate_bytes
from assembler.errors import AssemblerError, ContextOverflowError, Diagnostic, InputError, NeverFitsError, SpecError
from assembler.providers.registry import meter_for
from assembler.sources.templates import TemplateError
from assembler.spec.checks import budgets
from assembler.spec.checks.advice import advise
from assembler.spec.checks.bounds import BoundCounter, Segment, entry_segments, largest_file
from assembler.spec.checks.fit import Fit, FitProof
from assembler.spec.checks.tool_file import check_tools
from assembler.spec.loading.loader import Draft, load_spec
from assembler.spec.loading.settings import UNKNOWN_WINDOW
from assembler.spec.loading.snapshot import working_folder
from assembler.tokens import needs_network
from assembler.values.items import PROTECTED
from assembler.values.spec import Spec, SpecSource, ToolRules

_SPEC_OBJECTS = 40
_ENTRY_OBJECTS = 8

_compiled: Cache[Spec] = Cache()


class Report(NamedTuple):
    """All that checking a spec found."""

    draft: Draft
    diagnostics: tuple[Diagnostic, ...]
    fit: Fit | None  # None when other errors leave it open
    overflow: ContextOverflowError | None

    def spec(self) -> Spec:
        """The spec with its warnings. Raises if there is an error."""
        if self.overflow:
            raise NeverFitsError(self.diagnostics, self.overflow)
        if self.draft.spec is None or self.draft.problems.failed:
            raise SpecError(self.diagnostics)
        return replace(self.draft.spec, warnings=self.diagnostics)


def compile_spec(spec: SpecSource, /, **overrides: Any) -> Spec:
    """Load and check a spec, and read its files in. Overrides are top-level keys, which merge as `extends` does.

    Raises SpecError with every diagnostic if any is an error. Otherwise the warnings are in `Spec.warnings`.
    """
    return check_spec(spec, overrides).spec()


def check_spec(source: SpecSource, overrides: Mapping[str, Any] | None = None, *, warn: bool = True) -> Report:
    """Everything that can be said of a spec. Without `warn`, the checks that only warn or prove are skipped."""
    return check_draft(load_spec(source, **(overrides or {})), warn=warn)


def check_draft(draft: Draft, *, warn: bool = True) -> Report:
    """Run the checks on a spec that has been read."""
    outcome = _Outcome()
    spec = draft.spec
    if spec is not None:
        if not check_tools(spec, draft):
            # The other checks carry on without the tools, so that one run reports everything.
            spec = replace(spec, tools=ToolRules())
        if warn:
            advise(spec, draft.root, draft.problems)
        if spec.window != UNKNOWN_WINDOW and spec.limit > 0:
            outcome = _check_sizes(spec, draft, warn=warn)
    return Report(draft=draft, diagnostics=_diagnostics(draft), fit=outcome.fit, overflow=outcome.overflow)


class _Outcome(NamedTuple):
    fit: Fit | None = None
    overflow: ContextOverflowError | None = None


def _diagnostics(draft: Draft) -> tuple[Diagnostic, ...]:
    """Each problem once, in the order of the files, without the warnings that the spec ignores."""
    ignored = draft.root.get("ignore", default=())
    distinct = dict.fromkeys(draft.problems)
    kept = [problem for problem in distinct if problem.severity == "error" or problem.code not in ignored]
    return tuple(sorted(kept, key=attrgetter("location.path", "location.line", "location.column", "code")))


def _check_sizes(spec: Spec, draft: Draft, *, warn: bool) -> _Outcome:
    """Run the checks that count tokens, if tokens can be counted here."""
    if needs_network(spec.tokenizer):
        return _unprovable(spec, draft, f"the tokenizer {spec.tokenizer} may need the network.")
    try:
        return _prove(spec, draft, warn=warn)
    except InputError as error:
        # The provider's format cannot be made of this spec, whatever the inputs.
        draft.problems.add("bad-value", draft.root.closest("request").heading, "No request can be built.", str(error))
        return _Outcome()
    except AssemblerError as error:
        # A pre-commit hook's own environment, for one, may lack the tokenizer's extra.
        return _unprovable(spec, draft, f"tokens cannot be counted here. {error}")


def _prove(spec: Spec, draft: Draft, *, warn: bool) -> _Outcome:
    problems = draft.problems
    meter = meter_for(spec.api, spec.model, spec.tokenizer)
    counter = BoundCounter.of(spec.tokenizer, meter.count)
    proof = FitProof(spec=spec, root=draft.root, segments=_segments_by_id(spec, draft, counter), counter=counter)
    budgets.check_defaults(proof, problems)
    budgets.check_floors(proof, problems)
    overflow = proof.check_smallest(problems)
    if overflow is not None:
        message = next(problem.message for problem in problems if problem.code == "never-fits")
        return _Outcome(Fit("never-fits", message, spec.limit), overflow)
    if not warn or problems.failed:
        return _Outcome()
    budgets.check_room(proof, problems)
    budgets.check_prefix(proof, problems)
    return _Outcome(proof.verdict(problems))


def _segments_by_id(spec: Spec, draft: Draft, counter: BoundCounter) -> dict[str, list[Segment]]:
    """The content of each entry in tiers 1 and 2, and of each other one whose every text is known."""
    segments: dict[str, list[Segment]] = {}
    for name, tier in spec.tiers.items():
        for entry in tier.entries:
            if draft.choices.get(entry.id):
                segments[entry.id] = [largest_file(entry, draft.choices[entry.id], counter)]
                continue
            if entry.source == "memory" or (entry.uses and name not in PROTECTED):
                continue
            try:
                segments[entry.id] = entry_segments(entry, spec, counter)
            except TemplateError as error:
                draft.problems.add("bad-template", entry.location, error.message, "It fails whatever the inputs are.")
    return segments


def _unprovable(spec: Spec, draft: Draft, reason: str) -> _Outcome:
    if draft.problems.failed:
        return _Outcome()
    return _Outcome(Fit("unprovable", f"The fit is not provable: {reason}", spec.limit))


def current_spec(source: SpecSource) -> Spec:
    """The compiled spec for a source as it is now. Its warnings are not looked for."""
    if isinstance(source, Spec):
        return source
    try:
        source_json = json.dumps(source, default=_json_value)
    except (TypeError, ValueError, RecursionError):
        # It cannot be a key, and the compiler says what is wrong with it.
        return compile_spec(source)
    key = (working_folder(), source_json)
    spec = _compiled.get(key)
    if spec is not None and spec.origin is not None and spec.origin.files.unchanged():
        return spec
    report = check_spec(source, warn=False)
    spec = report.spec()
    return _compiled.put(key, spec, _bytes_of(spec, source_json))


def with_arguments(spec: Spec, arguments: str) -> Spec:
    """The spec compiled again with further arguments for the API, which are given as JSON."""
    # Each call may bring other arguments, so these specs count against the budget and are not kept on the first.
    key = (weakref.ref(spec), arguments)
    known = _compiled.get(key)
    if known is not None:
        return known
    compiled = check_spec(spec, {"request": json.loads(arguments)}, warn=False).spec()
    return _compiled.put(key, compiled, _bytes_of(compiled, arguments))


def _bytes_of(spec: Spec, source_json: str) -> int:
    texts = [entry.value for tier in spec.tiers.values() for entry in tier.entries]
    tools = repr(spec.tools.definitions)
    return estimate_bytes(source_json, tools, *texts, objects=_SPEC_OBJECTS + _ENTRY_OBJECTS * len(texts))


def _json_value(value: Any) -> Any:
    """What stands in a cache key for a value that JSON lacks."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, date):
        return value.isoformat()
    if callable(value):
        # The compiled spec keeps a tokenizer alive, so no other object can take its id.
        return {"\0": id(value)}
    raise TypeError
