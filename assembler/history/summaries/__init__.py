"""Summaries that the caller's model writes: when it is asked, and where its answers are kept."""

from assembler.history.summaries.asking import Run, Summarize, run_async, run_sync
from assembler.history.summaries.rolling import Summariser
from assembler.history.summaries.stores import Store

__all__ = ["Run", "Store", "Summariser", "Summarize", "run_async", "run_sync"]
