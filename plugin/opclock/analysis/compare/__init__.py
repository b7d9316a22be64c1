"""What changed between the runs of two programs, and whether it stands out from the noise."""
