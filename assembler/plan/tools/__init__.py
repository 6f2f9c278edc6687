"""How the tools give way, where the spec allows it: most wait to be searched for, or their descriptions get shorter."""
