"""Answers about one call, from plain data: its record and its request. So a log serves as well as a live context."""
