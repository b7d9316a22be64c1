"""What the readers of several producers share."""
