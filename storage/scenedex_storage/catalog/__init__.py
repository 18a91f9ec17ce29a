"""The log, and the snapshots of a collection that it adds up to."""
