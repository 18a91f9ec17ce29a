"""Ranking a collection's images for a query."""
