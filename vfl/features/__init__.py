"""What each column is worth, and how columns relate across parties."""
