"""Joins what ran to the graphs that describe it."""

from opclock.link.graph.merge import merge_graphs

__all__ = ["merge_graphs"]
