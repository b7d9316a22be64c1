"""Finds runs and loads them."""
