"""Where each operator should run: on the host, or in which call to the device."""
