"""Asking a collection: searches, classifications and lists."""
