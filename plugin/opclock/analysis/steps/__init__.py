"""How steps differ from one another."""
