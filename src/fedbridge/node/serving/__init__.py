"""Answering questions at a node, and the feedback that clinicians give on answers."""
