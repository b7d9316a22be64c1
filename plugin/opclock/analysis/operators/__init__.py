"""Operator calls, and the tables that are added up from them."""
