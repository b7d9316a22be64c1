"""Turns decoded recordings into one trace: clocks, nesting, attribution, steps and the graph."""
