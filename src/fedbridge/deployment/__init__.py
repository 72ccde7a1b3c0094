"""Credentials for Compose and Helm deployments, which are created once, before the services start."""
