"""Federated training strategies. Their docstrings write G for the global adapter, and P for a hospital's local one."""
