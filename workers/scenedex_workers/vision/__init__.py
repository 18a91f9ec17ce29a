"""Image features as pure array code: the two papers, and the blocks that go beyond them."""
