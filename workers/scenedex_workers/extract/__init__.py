"""From pixels to what is stored of an image."""
