"""Embedding, document storage and hybrid search."""
