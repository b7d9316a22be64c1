"""Recording, inside the user's program. Frameworks are imported when first needed."""
