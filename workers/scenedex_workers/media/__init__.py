"""From a file to its pixels and its metadata."""
