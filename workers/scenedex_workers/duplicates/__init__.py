"""Judging whether two pictures are duplicates, and which is the original."""
