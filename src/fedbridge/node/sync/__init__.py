"""Background tasks that keep the node consistent with the server: its release, knowledge base and erasures."""
