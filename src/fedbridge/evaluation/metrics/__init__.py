"""Answer scorers, the LLM judge client, and summary statistics."""
