"""The compiler: loads a spec, checks it, and proves what fits."""

from assembler.checks.compiler import Report, check_spec, compile_spec
from assembler.checks.current import current_spec

__all__ = ["Report", "check_spec", "compile_spec", "current_spec"]
