"""Files and URLs, and the limits on what is read from them."""
