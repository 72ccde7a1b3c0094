"""A hospital's part in a round, with its cases, indexes and releases. The node and `simulate()` share it."""
