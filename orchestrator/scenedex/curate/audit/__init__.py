"""`audit`: finding flawed pictures, outliers, doubtful labels and duplicates, and dismissing what it found."""
