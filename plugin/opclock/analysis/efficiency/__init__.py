"""How close operators come to what their device can do."""
