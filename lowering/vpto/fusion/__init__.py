"""Makes one loop of a chain of tile ops, whose intermediate values stay in registers."""
