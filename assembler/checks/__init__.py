"""The compiler: loads a spec, checks it, and proves what fits."""

from assembler.checks.compiler import compile_spec
from assembler.checks.current import current_spec

__all__ = ["compile_spec", "current_spec"]
