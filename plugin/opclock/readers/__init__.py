"""A folder or a module for each producer. Readers only decode: linking comes after them."""
