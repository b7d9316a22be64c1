"""Tenstorrent: the profiler of TT-Metalium and TT-NN."""
