"""Federated training in one process, with the same client and coordinator as the services."""
