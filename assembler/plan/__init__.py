"""Decides what stays in the request, and in what order. Start at request_planner.py, and then read ladder.py.

Planning is pure: it changes nothing that it is given, and knows a provider only through its protocol.
"""
