"""MXNet's traces and printed tables."""
