"""The HTTP components that the services share."""
