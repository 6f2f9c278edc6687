"""Writes a log, reads it back, and sums it up."""
