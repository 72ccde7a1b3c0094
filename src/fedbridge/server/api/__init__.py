"""The server's HTTP routes for hospitals and the operator, and its gRPC service for gateways."""
