"""Summaries that the caller's model writes: when it is asked, and where its answers are kept."""

from assembler.history.summaries.rolling import Summariser
from assembler.history.summaries.stores import Store, Summarize

__all__ = ["Store", "Summariser", "Summarize"]
