"""The server's side of a round and its stored releases, independent of transport. `simulate()` uses it too."""
