"""The Flower transport, for server and node. Only this package imports flwr, and only in child processes."""
