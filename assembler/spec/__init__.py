"""The spec format: YAML with positions in, an immutable Spec out."""

from assembler.spec.loading import Draft, SpecSource, load_spec
from assembler.spec.parsing import read_data
from assembler.spec.values import Budget, Entry, HistoryRules, Input, Spec, Tier, ToolRules

__all__ = [
    "Budget",
    "Draft",
    "Entry",
    "HistoryRules",
    "Input",
    "Spec",
    "SpecSource",
    "Tier",
    "ToolRules",
    "load_spec",
    "read_data",
]
