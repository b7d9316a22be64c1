"""Arithmetic on arrays, time intervals and hierarchies. It knows nothing of profiles."""
