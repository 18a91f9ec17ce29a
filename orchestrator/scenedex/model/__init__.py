"""Fitting the projection, the index and the classifier, and using and measuring them."""
