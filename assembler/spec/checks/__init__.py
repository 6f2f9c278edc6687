"""What the compiler checks once a spec is read: advice, budgets, tools, and the fit proof."""
