"""The wire protocol: messages, credentials, request signatures and the HTTP client."""
