"""What the run waited for."""
