"""One idea for whatever is too large: split it into whole parts, rank them, keep the best, and mark the gaps."""
