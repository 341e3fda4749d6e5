"""The page and the trace that show where a kernel's time and memory go."""
