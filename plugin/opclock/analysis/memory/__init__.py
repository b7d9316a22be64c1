"""What holds each device's memory, and what would free some."""
