"""The frozen values that every layer shares: the spec, messages, items, tools, shed records and the layout."""
