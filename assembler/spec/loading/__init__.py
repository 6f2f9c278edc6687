"""Reads a spec: YAML with positions in, an immutable Spec out."""
