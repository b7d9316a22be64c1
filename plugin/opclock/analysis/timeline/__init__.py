"""The timeline as it is drawn."""
