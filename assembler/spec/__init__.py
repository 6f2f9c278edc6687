"""The compiler: loads a spec from YAML, checks it, and proves what fits."""

from assembler.spec.compiler import Report, check_spec, compile_spec, current_spec

__all__ = ["Report", "check_spec", "compile_spec", "current_spec"]
