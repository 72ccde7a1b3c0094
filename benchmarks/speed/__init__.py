"""One module for each path that `bench.py` times."""
