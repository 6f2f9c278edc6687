"""Runs a recorded conversation through a spec, and reports what that costs and what it loses."""
