"""Calls that hand a compiled program to a device."""
