"""Writes a log, reads it back, sums it up, and erases from it."""
