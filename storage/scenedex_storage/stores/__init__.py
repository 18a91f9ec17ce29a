"""Places that hold bytes under keys: a folder, or S3."""
