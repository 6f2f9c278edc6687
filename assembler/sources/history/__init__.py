"""Reads the caller's history as messages, grouped into units."""
