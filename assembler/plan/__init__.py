"""Decides what gives way. Everything here is pure, and knows no provider."""
