"""Benchmarks and the papers' tables, run through the production trainer and answering pipeline."""
