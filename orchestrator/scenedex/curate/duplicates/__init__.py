"""Finding duplicates, deciding about them, and moving them away."""
