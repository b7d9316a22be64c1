"""One module per format. Readers only decode: pairing, sorting and nesting come after them."""
