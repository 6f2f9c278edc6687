"""Finds a text in what a call sent and in what it left out."""
