"""-O2: new places and a new order for the same ops."""
