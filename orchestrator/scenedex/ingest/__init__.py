"""Ingest: plan what is new, extract it in batches, and commit the results."""
