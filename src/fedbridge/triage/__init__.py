"""Detect whether a message describes a medical emergency."""
