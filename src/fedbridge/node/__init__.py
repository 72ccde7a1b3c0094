"""A hospital's node: the service that connects its cases, its trainer and its answers to the consortium."""
