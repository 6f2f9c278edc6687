"""Summaries that the caller's model writes: when it is asked, and where its answers are kept."""

from assembler.summaries.rolling import Question, Summariser, Summarize, Wait

__all__ = ["Question", "Summariser", "Summarize", "Wait"]
