"""The kernels: what ran on the devices, by name and by kind."""
