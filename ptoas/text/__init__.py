"""Reading and writing `.pto` text."""
