"""Adapters for agent frameworks. Each is imported on request: `langchain`, `pydantic_ai` or `openai_agents`.

An adapter describes its framework's messages as pieces (pieces.py). Those are written as stand-in messages for the
spec's API (standins.py) and assembled like any history (adapter.py). The adapter then carries the result out on the
framework's own objects, so nothing that a stand-in leaves out is lost.
"""
