"""XLA's part of a profile: launches on the host, and the instructions of compiled modules."""
