"""Answers the model's calls to the tools that the library offers, from the context that the model saw."""
