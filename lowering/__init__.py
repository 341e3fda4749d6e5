"""What the compiler does. This layer imports the dialects and xDSL."""
