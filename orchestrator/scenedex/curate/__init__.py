"""What people change and review: labels, removals, their history, and duplicates."""
