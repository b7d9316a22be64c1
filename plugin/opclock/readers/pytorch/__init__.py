"""The PyTorch profiler's traces, from the 2021 schema on."""
