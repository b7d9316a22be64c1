"""Reads many runs into the cache ahead of time, on local cores or a cluster."""
