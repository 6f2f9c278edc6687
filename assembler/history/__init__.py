"""The conversation: reading it, folding it in steps, and writing what stands for the part that is shed."""
