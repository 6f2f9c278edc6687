"""Runs every check on a spec."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from assembler.errors import AssemblerError, ContextOverflowError, Diagnostic, InputError, NeverFitsError, SpecError
from assembler.providers.billing import meter_for
from assembler.spec.checks import budgets
from assembler.spec.checks.advice import advise
from assembler.spec.checks.bounds import Piece, Ruler, pieces
from assembler.spec.checks.fit import Fit, Proof
from assembler.spec.checks.tools import check_tools
from assembler.spec.loading.loader import Draft, load_spec
from assembler.spec.loading.settings import UNKNOWN_WINDOW
from assembler.tokens import needs_network
from assembler.values.items import PROTECTED
from assembler.values.spec import Spec, SpecSource, ToolRules


class Report(NamedTuple):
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
    draft = load_spec(source, **(overrides or {}))
    fit = overflow = None
    if spec := draft.spec:
        if not check_tools(spec, draft):
            spec = replace(spec, tools=ToolRules())
        if warn:
            advise(spec, draft.root, draft.problems)
        if spec.window != UNKNOWN_WINDOW and spec.limit > 0:
            fit, overflow = _measure(spec, draft, warn)
    ignored = draft.root.get("ignore", default=())
    found = (d for d in dict.fromkeys(draft.problems) if d.severity == "error" or d.code not in ignored)
    diagnostics = sorted(found, key=lambda d: (d.location.path, d.location.line, d.location.column, d.code))
    return Report(draft, tuple(diagnostics), fit, overflow)


def _measure(spec: Spec, draft: Draft, warn: bool) -> tuple[Fit | None, ContextOverflowError | None]:
    problems = draft.problems
    if needs_network(spec.tokenizer):
        return _unprovable(spec, draft, f"the tokenizer {spec.tokenizer} may need the network."), None
    try:
        ruler = Ruler.of(spec.tokenizer, meter_for(spec.api, spec.model, spec.tokenizer).count)
        proof = Proof(spec, draft.root, _pieces(spec, draft, ruler), ruler)
        budgets.check_defaults(proof, problems)
        budgets.check_floors(proof, problems)
        if overflow := proof.refute(problems):
            message = next(problem.message for problem in problems if problem.code == "never-fits")
            return Fit("never-fits", message, spec.limit), overflow
        if not warn or problems.failed:
            return None, None
        budgets.check_room(proof, problems)
        budgets.check_prefix(proof, problems)
        return proof.verdict(problems), None
    except InputError as error:  # the provider's format cannot be made of this spec, whatever the inputs
        problems.add("bad-value", draft.root.closest("request").heading, "No request can be built.", str(error))
        return None, None
    except AssemblerError as error:  # such as a tokenizer's extra, which a hook's own environment lacks
        return _unprovable(spec, draft, f"tokens cannot be counted here. {error}"), None


def _pieces(spec: Spec, draft: Draft, ruler: Ruler) -> dict[str, list[Piece]]:
    """The content of each entry in tiers 1 and 2, and of each other one that no input changes."""
    found = {}
    for name, tier in spec.tiers.items():
        for entry in tier.entries:
            if entry.source != "memory" and (name in PROTECTED or not entry.uses):
                try:
                    found[entry.id] = pieces(entry, spec, ruler)
                except InputError as error:
                    message, _, _ = str(error).rpartition(" Correct")
                    draft.problems.add("bad-template", entry.location, message, "It fails whatever the inputs are.")
    return found


def _unprovable(spec: Spec, draft: Draft, reason: str) -> Fit | None:
    return None if draft.problems.failed else Fit("unprovable", f"The fit is not provable: {reason}", spec.limit)
