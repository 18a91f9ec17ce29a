"""Listing the images of folders, files, archives and S3 prefixes, as a stream."""
