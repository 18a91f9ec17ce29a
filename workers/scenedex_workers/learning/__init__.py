"""Projection, classification and ranking as pure array code."""
