"""The local trainer. `job` and `trainer` are the caller's side; the rest runs in a child, with torch."""
