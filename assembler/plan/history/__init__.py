"""How the history tier gives way. fold.py says when a step is taken, and step.py what goes in one."""
