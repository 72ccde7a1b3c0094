"""Receiving and running the tasks of a round, and exclusive access to the trainer."""
