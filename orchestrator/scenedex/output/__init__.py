"""What leaves the program: exports, reports, and text that stays text."""
