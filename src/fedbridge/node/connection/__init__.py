"""The connection to the server: membership, the transports, and the session."""
