"""The consortium's server: membership, runs, releases, and the single endpoint that hospitals connect to."""
