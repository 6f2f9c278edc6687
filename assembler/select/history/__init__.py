"""What stands for shed history: a work log of it, and the passages of it that the user's latest message recalls."""
