"""What the IR is. This layer imports xDSL alone."""
