"""A Jinja environment in which a template sees only data, does bounded work and always gives the same text.

Jinja's own sandbox hides Python's internals but bounds neither time nor memory. So each template's tree is rewritten:
every loop, call, filter and literal goes through a function here, which charges the render's quota.
"""

from assembler.sources.sandbox.environment import FUNCTIONS, SANDBOX
from assembler.sources.sandbox.printing import ordered

__all__ = ["FUNCTIONS", "SANDBOX", "ordered"]
