"""Limits on what is read and rendered. Each is far above real use, and passing it is a quick, clear refusal."""

SPEC_BYTES = 2_000_000  # one spec file
FILE_BYTES = 100_000_000  # all the files that a spec includes, together
FILES = 20_000  # entries, once globs are expanded
NESTING = 100
EXTENDS = 32  # the specs that one spec builds on, directly or not
ALIASED_VALUES = 100_000  # the values that YAML aliases may add to a file
ALIASED_CHARACTERS = 20_000_000

TEMPLATE_CHARACTERS = 1_000_000  # of source
TEMPLATE_OUTPUT = 64_000_000  # characters
TEMPLATE_STEPS = 1_000_000  # turns of a loop, filters and calls; every 256 characters handled are one more
