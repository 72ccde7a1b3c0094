"""Dataset loading, seeded sampling and train/test leakage detection."""
