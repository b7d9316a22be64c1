"""Accounts for wall time."""
