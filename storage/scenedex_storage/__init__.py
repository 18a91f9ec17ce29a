"""The store: objects in a folder or in S3, and the log that says which of them count."""
