"""What the objects in a store look like."""
