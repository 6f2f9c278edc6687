"""The work log: history as whole moves, each at the length that its kind and its age earn."""
