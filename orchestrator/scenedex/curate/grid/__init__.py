"""What the page's grid shows and edits."""
